package rabbitmq

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mqtriage/model"
	"mqtriage/sources"
)

var (
	dropped  = model.LossClass{Kind: model.NoSubscriber, Reason: "unroutable", Fate: model.Lost}
	returned = model.LossClass{Kind: model.NoSubscriber, Reason: "returned", Fate: model.Kept}
)

// unroutable follows the messages that matched no queue.
type unroutable struct {
	total   float64
	movedAt model.Time
	looked  sources.Schedule
	looks   int
	// exchange is where they are sent, if only one exchange can be.
	exchange string
	routed   []string
	// Within one virtual host the totals are added up from the channels.
	channels          map[string]stats
	dropped, returned float64
}

func (p *poll) countUnroutable() {
	if !p.overview.counts() || p.rights.lacksTag {
		return
	}
	u, now, all := &p.unroutable, p.sample.At, p.overview.Stats.orZero()
	if total := all.Dropped + all.Returned; total != u.total {
		if now.Sub(u.movedAt) > time.Minute {
			u.looks, u.exchange = 0, ""
		}
		u.total, u.movedAt = total, now
	}
	if now.Sub(u.movedAt) <= 2*step && !p.focus.Once && p.sample.Broker.Loading == "" &&
		u.looked.Due(now, max(step, time.Duration(p.overview.Totals.Channels)*5*time.Millisecond)) {
		u.looked.Done(now)
		u.looks++
		if len(p.channels) < p.overview.Totals.Channels/2 {
			p.listChannels()
		}
		p.findDeadExchange()
	}
	if p.vhost == "" {
		u.dropped, u.returned = all.Dropped, all.Returned
	} else {
		u.addUp(p.channels)
	}
	p.sample.Broker.Routed = u.routed
	counter := func(cause model.LossClass, total float64) model.LossCounter {
		return model.LossCounter{LossCount: model.LossCount{LossClass: cause, Total: int64(total)}}
	}
	p.sample.Counters = append(p.sample.Counters, counter(dropped, u.dropped), counter(returned, u.returned))
	if u.looks == 1 && u.exchange == "" && !p.focus.Closing {
		return // an exchange's first sample has no rates: the names wait for the next
	}
	for _, name := range slices.Sorted(maps.Keys(p.channels)) {
		ch := p.channels[name]
		for _, part := range []model.LossCounter{counter(dropped, ch.Stats.orZero().Dropped), counter(returned,
			ch.Stats.orZero().Returned)} {
			if part.Total > 0 {
				part.Part, part.Topic, part.Publisher = name, u.exchange, cmp.Or(p.linkLabels[ch.Connection.Name],
					ch.Connection.Name, name)
				part.Scope = ch.Vhost
				p.sample.Counters = append(p.sample.Counters, part)
			}
		}
	}
}

func (u *unroutable) addUp(channels map[string]*channel) {
	if u.channels == nil {
		u.channels = map[string]stats{}
	}
	for name, ch := range channels {
		if is, was := ch.Stats.orZero(), u.channels[name]; is.Dropped+is.Returned > 0 {
			u.dropped, u.returned = u.dropped+max(0, is.Dropped-was.Dropped), u.returned+max(0, is.Returned-was.Returned)
			u.channels[name] = stats{Dropped: is.Dropped, Returned: is.Returned}
		}
	}
}

// findDeadExchange looks for the one exchange that passes on less than it takes in.
func (p *poll) findDeadExchange() {
	exchanges, err := list[exchange](p, p.scoped("exchanges"), "name,message_stats")
	if err != nil {
		return // the loss is still counted, without a name
	}
	u := &p.unroutable
	var leaking []string
	u.routed = nil
	for _, e := range exchanges {
		if counted := e.Stats.orZero(); counted.PublishOutDetails.Rate < 0.99*counted.PublishInDetails.Rate {
			name := cmp.Or(e.Name, "amq.default")
			if leaking = append(leaking, name); counted.PublishOut > 0 && counted.PublishOutDetails.Rate == 0 {
				u.routed = append(u.routed, name)
			}
		}
	}
	if len(leaking) == 1 {
		u.exchange = leaking[0]
	} else if len(leaking) > 1 {
		u.exchange = ""
	}
}
