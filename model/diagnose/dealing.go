package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mqtriage/model"
)

// Skew where the broker deals messages out without looking at who has room.

// keepsUp reports whether a consumer has no backlog to speak of.
func keepsUp(r *model.Reader) bool {
	return r.Offline == 0 && r.Backlog.Float() < max(smallBacklog/2, 6*r.OfferedRate.Or(0)) && !(r.Load.Float() < 0.8*r.OfferedRate.Float())
}

func poolSkew(s scene) *model.Finding {
	healthy := s.ReadersWhere(func(r *model.Reader) bool { return keepsUp(r) && r.Backlog.Float() < smallBacklog/2 })
	if len(healthy) == 0 {
		return nil
	}
	away := s.ReadersWhere(func(r *model.Reader) bool {
		return r.Offline != 0 && s.ObservedAt.Sub(r.Offline) >= s.grace() && r.Backlog.Float() > 0 && !(r.OfferedRate.Float() <= 0)
	})
	if len(away) > 0 {
		f := finding(model.Warning, "offline-member", "%s is offline and still dealt a share of %s", model.Names(ids(away)), s.name())
		blame(f, "offline", away...)
		because(f, "%s left %s ago; its session has queued %s and is dealt %s/s more.", model.Label(away[0].ID),
			model.Duration(s.ObservedAt.Sub(away[0].Offline)), model.Count(away[0].Backlog.Float()), model.Rate(away[0].OfferedRate.Float()))
		advise(f, "Bring it back under the same client id, with clean session off.")
		advise(f, "If it is gone for good, connect once under its id with clean session on. That hands its queued QoS 1 messages of this subscription to the other members, and discards the rest of its queue.")
		advise(f, "Do not kick it: a kick discards all %s.", model.Count(away[0].Backlog.Float()))
		advise(f, "Members of a shared subscription should connect with clean session on.")
		return f
	}
	if f := unevenStrategy(s); f != nil {
		return f
	}
	slow := s.ReadersWhere(func(r *model.Reader) bool {
		// One row can catch a burst. Two, or a backlog of many seconds' work, cannot.
		lasting := r.Loads.At(s.ago(s.Step+2*slack)) >= smallBacklog || r.Backlog.Float() > 30*r.Load.Float()
		return r.Offline == 0 && s.settled(r) && r.Backlog.Float() >= smallBacklog && lasting && r.Load.Float() < 0.9*r.OfferedRate.Float()
	})
	if len(slow) == 0 {
		return nil
	}
	f := laggingMembers(s, slow, healthy)
	because(f, "The %s strategy deals a slow member its full share; the others never take it over.", model.Label(cmp.Or(s.Strategy, "broker's")))
	advise(f, "Fix or remove the slow member. Raising mqtt.max_inflight (now %s) helps only if its acks are late, not its work.", limitText(slow[0]))
	return f
}

func unevenStrategy(s scene) *model.Finding {
	members := s.ReadersWhere(func(r *model.Reader) bool {
		return r.Offline == 0 && r.Special == "" && r.Offers.Covers() >= s.Step-slack && s.ObservedAt.Sub(r.Joined) >= 2*s.Step
	})
	if len(members) < 2 || s.Strategy == "" || s.Strategy == "round_robin" || s.Strategy == "random" {
		return nil
	}
	heavy, ratio := overloaded(members, func(r *model.Reader) float64 { return r.OfferedRate.Float() }, s.Window())
	if heavy == nil {
		return nil
	}
	f := finding(model.Warning, "strategy", "the %s strategy deals %s %s of %s", model.Label(s.Strategy), model.Label(heavy.ID), model.Percent(heavy.OfferedRate.Float()/s.Flow.In.Float()), s.name())
	blame(f, "overloaded", heavy)
	because(f, "It is dealt %s/s; the other members average %s/s.", model.Rate(heavy.OfferedRate.Float()), model.Rate(heavy.OfferedRate.Float()/ratio))
	section := "mqtt"
	if version := s.estate.Broker.Version; version != "" && !model.VersionAtLeast(version, "5.1") {
		section = "broker"
	}
	advise(f, "Set %s.shared_subscription_strategy to round_robin, unless messages of one publisher or topic must stay in order.", section)
	return f
}

// overloaded finds the item with well over twice the average of the others, in a fair sample.
func overloaded[T any](items []*T, rate func(*T) float64, window time.Duration) (heaviest *T, ratio float64) {
	var total float64
	for _, item := range items {
		total += rate(item)
	}
	heaviest = slices.MaxFunc(items, func(a, b *T) int { return cmp.Compare(rate(a), rate(b)) })
	ratio = rate(heaviest) * float64(len(items)-1) / (total - rate(heaviest))
	if ratio >= 2.5 && rate(heaviest)*window.Seconds() >= 100 {
		return heaviest, ratio
	}
	return nil, 0
}

func laggingMembers(s scene, slow, healthy []*model.Reader) *model.Finding {
	worst := slow[0]
	f := finding(model.Warning, "slow-member", "%s %s %s/s of the %s/s dealt on %s", model.Names(ids(slow)), verb(len(slow), "does", "do"),
		model.Rate(worst.Load.Float()), model.Rate(worst.OfferedRate.Float()), s.name())
	blame(f, "slow", slow...)
	for _, r := range few(slow) {
		because(f, "%s (%s) has %s waiting.", model.Label(r.ID), model.Label(r.Address), model.Count(r.Backlog.Float()))
	}
	because(f, "%s %s up.", model.Plural(len(healthy), "other member"), verb(len(healthy), "keeps", "keep"))
	if worst.HandlerMillis.Float() > 0 {
		because(f, "It reports %s ms for each message, against %s ms on a member that keeps up.", model.Count(worst.HandlerMillis.Float()), model.Count(healthy[0].HandlerMillis.Float()))
	}
	return f
}

func partitionSkew(s scene) *model.Finding {
	if s.Unowned || s.Partial || s.Jumping() || !s.watchedFor(s.grace()) || s.standing == nil && s.ObservedAt.Sub(s.Rebalanced) < s.grace() {
		return nil
	}
	owners := s.ReadersWhere(func(r *model.Reader) bool { return r.Owns > 0 })
	if len(owners) == 0 {
		return nil
	}
	period := s.grace() - 2*slack
	growing := s.growing()
	behind := s.ReadersWhere(func(r *model.Reader) bool {
		stays := s.standing != nil && slices.Contains(s.standing.Keys, r.Key) && r.Load.Float() < r.OfferedRate.Float()
		return r.Backlog.Float() >= smallBacklog && r.Load.Float() < 0.95*r.OfferedRate.Float() && (stays || growing || s.rises(r.Loads, 3, period))
	})
	if f := hotPartition(s, period); f != nil {
		return f
	}
	if f := unevenOwnership(s, behind); f != nil {
		return f
	}
	healthy := slices.DeleteFunc(owners, func(r *model.Reader) bool {
		return !keepsUp(r) || !(r.Load.Float() > 0) || r.Backlog.Float() >= smallBacklog/2 && s.rises(r.Loads, 2, period)
	})
	if len(behind) == 0 || len(healthy) == 0 || s.mayBeStalled() {
		return nil
	}
	f := laggingMembers(s, behind, healthy)
	advise(f, "Its queues are its own, so the others cannot help. Find what slows it (CPU, GC, a dependency), or stop it so that its queues move.")
	s.suggestAdmin(f, "consumerProgress")
	return f
}

func hotPartition(s scene, period time.Duration) *model.Finding {
	parts := s.PartsWhere(func(p *model.Part) bool { return p.Owner != "" })
	if len(parts) < 2 {
		return nil
	}
	rate := func(p *model.Part) float64 { return p.Ends.Rate(period) }
	hot, _ := overloaded(parts, rate, period)
	// A batch can land in one queue; a hot key stays there.
	if hot == nil || min(hot.Ends.Rate(period/2), hot.Ends.RateBefore(period/2, period/2)) < rate(hot)/2 {
		return nil
	}
	owner := s.ReadersWhere(func(r *model.Reader) bool { return r.ID == hot.Owner })
	if len(owner) == 0 || owner[0].OfferedRate.Float()*float64(len(s.Readers)-1) < 1.5*(s.Flow.In.Float()-owner[0].OfferedRate.Float()) {
		return nil
	}
	name := s.PartNames([]*model.Part{hot})
	f := finding(model.Warning, "hot-queue", "queue %s takes %s of %s, all on %s", name, model.Percent(rate(hot)/s.Ins.Rate(period)), s.name(), model.Label(hot.Owner))
	blame(f, "overloaded", owner[0])
	because(f, "Queue %s gets %s/s of the topic's %s/s, and has %s waiting.", name, model.Rate(rate(hot)), model.Rate(s.Ins.Rate(period)), model.Count(hot.Lag()))
	advise(f, "Producers choose the queue: look for one hot sharding key, or a selector that always picks the same queue. More consumers will not help.")
	return f
}

func unevenOwnership(s scene, behind []*model.Reader) *model.Finding {
	byOwns := func(a, b model.Reader) int { return cmp.Compare(a.Owns, b.Owns) }
	most, fewest := slices.MaxFunc(s.Readers, byOwns).Owns, slices.MinFunc(s.Readers, byOwns).Owns
	heavy := s.ReadersWhere(func(r *model.Reader) bool { return r.Owns == most })
	// A difference of one is the best any deal can do; it matters only if it hurts.
	hurts := fewest > 0 && 2*most >= 3*fewest && len(behind) > 0 && len(behind) == len(heavy) && behind[0].Owns == most &&
		!slices.ContainsFunc(s.Readers, func(r model.Reader) bool { return r.Owns < most && r.Load.Float() > 1.1*behind[0].Load.Float() })
	if lopsided := most >= 2*fewest && most-fewest > 1; !lopsided && !hurts || !(s.Flow.In.Float()*s.Window().Seconds() >= 100) {
		return nil
	}
	f := finding(model.Warning, "ownership", "")
	blame(f, "overloaded", heavy...)
	f.Summary = fmt.Sprintf("%s %s %d queues of %s; a peer has %d", model.Names(f.Clients), verb(len(heavy), "owns", "own"), most, s.name(), fewest)
	because(f, "%d queues are dealt to %d consumers; the busiest is offered %s/s of %s/s.", len(s.Parts), len(s.Readers), model.Rate(heavy[0].OfferedRate.Float()), model.Rate(s.Flow.In.Float()))
	advise(f, "Use the averaging allocation strategy on every member, and make the number of queues a multiple of the consumers: %d would do.", (len(s.Parts)+len(s.Readers)-1)/len(s.Readers)*len(s.Readers))
	return f
}
