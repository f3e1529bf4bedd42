package rabbitmq

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"mqtriage/sources"
)

// Redeliveries and rejects need not show in any depth. In a large estate the
// broker's totals tell that they happen, and a hunt finds where.

const (
	// leastHunted is the rate, per second, that is worth a hunt.
	leastHunted = 1
	mostHunted  = 5
)

// hunt is a search of every queue's statistics, which costs as much as listing them.
type hunt struct {
	schedule sources.Schedule
	found    []string
}

// hiddenSuspects lists the queues that redeliver or reject the most.
func (p *poll) hiddenSuspects() []string {
	v, all := &p.survey, p.overview.Stats.orZero()
	if v.unfinishedPolls++; all.unfinishedRate() < max(leastHunted, all.DeliverGetDetails.Rate/50) {
		v.unfinishedPolls = 0
	}
	// Only a counter tells rejects from a burst at once.
	rejects := p.metrics.rejectRate() >= leastHunted || !p.metrics.counts() && v.unfinishedPolls >= 3
	return slices.Concat(
		p.hunt(&v.loops, all.RedeliverDetails.Rate >= leastHunted, "redeliver",
			func(s *stats) float64 { return s.RedeliverDetails.Rate }),
		p.hunt(&v.rejects, rejects, "deliver_get", (*stats).unfinishedRate),
	)
}

// hunt asks for the queues in which a counter runs fastest, and keeps the worst of them.
func (p *poll) hunt(h *hunt, wanted bool, counter string, badness func(*stats) float64) []string {
	if !wanted {
		return nil
	}
	if !h.schedule.Due(p.sample.At, max(time.Minute, time.Duration(len(p.known))*12*time.Millisecond)) {
		return h.found
	}
	h.schedule.Done(p.sample.At)
	query := url.Values{
		"page": {"1"}, "page_size": {"500"}, "sort": {"message_stats." + counter + "_details.rate"}, "sort_reverse": {"true"},
		"columns": {"name,vhost,message_stats"},
	}
	busiest, err := fetch[page](p, sources.Request{Path: p.scoped("queues"), Query: query, List: true})
	if err != nil {
		p.problem("the queues that redeliver or reject cannot be listed: %v", err)
	}
	worst := slices.DeleteFunc(busiest.Items, func(q queue) bool { return badness(q.Stats.orZero()) <= 0 })
	slices.SortStableFunc(worst, func(a, b queue) int { return cmp.Compare(badness(b.Stats), badness(a.Stats)) })
	h.found = nil
	for i := range worst[:min(len(worst), mostHunted)] {
		h.found = append(h.found, worst[i].id())
	}
	return h.found
}
