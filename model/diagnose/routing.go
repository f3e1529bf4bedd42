package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"mqtriage/model"
)

// mostDeadEnds is how many topics without a subscriber get a finding each.
const mostDeadEnds = 6

// deadEnd is where messages went and nobody listened.
type deadEnd struct {
	topic, scope   string
	count          int64
	fate           model.Fate
	publishers     []string
	terms          model.Terms
	scaled, recent bool
}

func amount(count int64, scaled bool) string {
	if scaled {
		return "~" + model.Count(float64(count))
	}
	return model.Count(float64(count))
}

func noSubscriber(e *model.Estate) []*model.Finding {
	ends := map[string]*deadEnd{}
	var unnamed *model.Drop
	for _, drop := range slices.Concat(e.Losses.Tally, e.Losses.Pending) {
		recent := e.At.Sub(drop.Last) <= ongoing
		if drop.Kind != model.NoSubscriber {
			continue
		}
		if !drop.Named() {
			if recent {
				unnamed = cmp.Or(unnamed, drop)
			}
			continue
		}
		end := cmp.Or(ends[drop.Topic], &deadEnd{topic: drop.Topic, scope: drop.Scope, fate: drop.Fate})
		if end.count += drop.Count; recent && drop.Publisher != "" && len(end.publishers) < 20 && !slices.Contains(end.publishers, drop.Publisher) {
			end.publishers, end.terms = append(end.publishers, drop.Publisher), end.terms.With(drop.Terms())
		}
		end.scaled, end.recent = end.scaled || drop.Estimate, end.recent || recent
		if ends[drop.Topic] = end; drop.Fate == model.Lost {
			end.fate = model.Lost
		}
	}
	maps.DeleteFunc(ends, func(_ string, end *deadEnd) bool { return !end.recent })
	sorted := slices.SortedFunc(maps.Values(ends), func(a, b *deadEnd) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.topic, b.topic))
	})
	switch {
	case len(sorted) > mostDeadEnds:
		return []*model.Finding{manyDeadEnds(e, sorted)}
	case len(sorted) == 0 && unnamed != nil && slices.Contains(e.Losses.Tally, unnamed):
		return []*model.Finding{unnamedDeadEnd(e, unnamed)}
	}
	var found []*model.Finding
	for _, end := range sorted {
		found = append(found, oneDeadEnd(e, end))
	}
	return found
}

func oneDeadEnd(e *model.Estate, end *deadEnd) *model.Finding {
	place := cmp.Or(model.Label(end.topic), "an exchange")
	f := finding(model.Warning, "", "nobody listens on %s: %s lost", place, amount(end.count, end.scaled))
	if end.fate == model.Kept {
		f.Summary = fmt.Sprintf("nobody listens on %s: %s returned", place, amount(end.count, end.scaled))
	}
	if len(end.publishers) > 0 {
		f.Summary += ", from " + model.Names(end.publishers)
	}
	f.Code, f.Subject, f.Publishers = NoSubscriber, end.topic, end.publishers
	f.Terms = model.NewTerms([]string{end.topic}, nil).With(end.terms)
	because(f, "%s messages reached the broker and matched nothing.", amount(end.count, end.scaled))
	if e.Broker.Feed == "" {
		if slices.Contains(e.Broker.Routed, end.topic) && end.fate == model.Lost {
			f.Severity = model.Critical
			because(f, "This exchange did route messages earlier: a queue or a binding has gone.")
		}
		advise(f, "Compare the publisher's routing key with the bindings. An alternate exchange would keep such messages; the mandatory flag returns them.")
		if end.scope != "" {
			suggest(f, "rabbitmqctl", "list_bindings", "-p", end.scope, "source_name", "routing_key", "destination_name")
		}
		return f
	}
	for _, gone := range slices.Backward(e.Departed) {
		if model.TopicMatches(withoutShare(gone.Topic), end.topic) {
			f.Severity, f.Clients = model.Critical, []string{gone.Client}
			because(f, "%s subscribed to %s until %s ago.", model.Label(gone.Client), model.Label(gone.Topic), model.Duration(e.At.Sub(gone.At)))
			advise(f, "Bring %s back. A persistent session (clean session off, QoS 1) would queue for it while it is away.", model.Label(gone.Client))
			return f
		}
	}
	if filter, client := nearestSubscription(e, end.topic); filter != "" {
		because(f, "The nearest subscription is %s, by %s: is one of the two misspelt?", model.Label(filter), model.Label(client))
	}
	advise(f, "Correct the topic in the publisher or the subscriber, or start the subscriber. If nobody is meant to listen, mute this finding.")
	return f
}

func withoutShare(filter string) string {
	if rest, shared := strings.CutPrefix(filter, "$share/"); shared {
		_, filter, _ = strings.Cut(rest, "/")
	}
	return strings.TrimPrefix(filter, "$queue/")
}

// nearestSubscription finds a filter that is a slip of the finger away from the topic.
func nearestSubscription(e *model.Estate, topic string) (filter, client string) {
	const mostCompared, longest = 5000, 256
	if len(topic) > longest {
		return "", ""
	}
	levels, best := strings.Split(topic, "/"), min(4, len(topic)/3+1)
	for _, q := range e.Queues[:min(len(e.Queues), mostCompared)] {
		for _, candidate := range q.Topics {
			filled := strings.Split(withoutShare(model.Clip(candidate, longest)), "/")
			for i, level := range filled[:min(len(filled), len(levels))] {
				switch level {
				case "+":
					filled[i] = levels[i]
				case "#":
					filled[i] = strings.Join(levels[i:], "/")
				}
			}
			if distance := levenshtein.ComputeDistance(strings.ToLower(strings.Join(filled, "/")), strings.ToLower(topic)); distance < best {
				best, filter, client = distance, candidate, q.Name
			}
		}
	}
	return filter, client
}

func manyDeadEnds(e *model.Estate, ends []*deadEnd) *model.Finding {
	f := oneDeadEnd(e, ends[0])
	var total int64
	scaled := false
	topics := make([]string, len(ends))
	publishers := map[string]bool{}
	for i, end := range ends {
		total, topics[i], scaled = total+end.count, end.topic, scaled || end.scaled
		for _, publisher := range end.publishers {
			publishers[publisher] = true
		}
	}
	f.Subject, f.Publishers = "", slices.Sorted(maps.Keys(publishers))
	f.Terms = model.NewTerms(topics, f.Publishers)
	f.Summary = fmt.Sprintf("nobody listens on %s: %s lost, most on %s", model.Plural(len(ends), "topic"), amount(total, scaled), model.Label(ends[0].topic))
	f.Evidence[0] = fmt.Sprintf("Messages to %s matched nothing. Of the first:", model.Names(topics))
	return f
}

// unnamedDeadEnd is all that a counter can say.
func unnamedDeadEnd(e *model.Estate, drop *model.Drop) *model.Finding {
	f := finding(model.Warning, "", "%s messages matched no subscriber or queue", model.Count(float64(drop.Count)))
	f.Code = NoSubscriber
	if drop.Fate != model.Uncertain {
		because(f, "The broker counts them without saying where they were sent, and no publisher that is still connected accounts for them.")
		advise(f, "Look for short-lived publishers, and compare their topics or routing keys with the subscriptions.")
		return f
	}
	because(f, "This counter names no topic, and includes retained messages and topics that only a rule reads, so these may be no loss at all.")
	if now, before := unnamedRates(e); now >= 2 && now > 3*before {
		because(f, "The rate jumped from %s/s to %s/s.", model.Rate(before), model.Rate(now))
	} else {
		f.Severity = model.Info
	}
	advise(f, "Turn on the drop feed (e on the screen, or --events) to see the topics and publishers.")
	return f
}

// unnamedRates compares the latest half minute with the time before it.
func unnamedRates(e *model.Estate) (now, before float64) {
	recent := min(30*time.Second, e.Watched()/2)
	if recent < 10*time.Second {
		return 0, 0
	}
	for _, line := range e.Losses.Log {
		switch {
		case line.Kind != model.NoSubscriber:
		case e.At.Sub(line.Last) < recent:
			now += float64(line.Count)
		default:
			before += float64(line.Count)
		}
	}
	return now / recent.Seconds(), before / min(e.Watched()-recent, e.At.Sub(e.Losses.Log[0].First)+recent).Seconds()
}
