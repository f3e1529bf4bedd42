package advice

import (
	"cmp"
	"maps"
	"slices"

	"mqtriage/model"
	"mqtriage/model/diagnose"
	"mqtriage/model/text"
)

// Findings about lopsided load.

func (p *page) tellCongestion(c diagnose.Congestion) {
	p.label("slow link")
	p.headline("the link to %s is backed up: %s/s of %s against %s/s",
		p.clients(), text.Rate(c.Worst.DoneRate), p.name(), text.Rate(c.Brisk))
	p.because("The broker has data waiting on the socket to %s, which holds %s unacked.",
		text.Label(c.Worst.Address), count(c.Worst.Held))
	p.because("Either the network is slow or the client has stopped reading its socket; " +
		"ss -ti on the client's host shows a full Recv-Q only in the second case.")
}

func (p *page) tellHoarding(h diagnose.Hoarding) {
	p.label("hoarding")
	limit := "prefetch " + limitOf(h.Worst.Consumer)
	if h.Worst.Limit.Is(0) {
		limit = "no prefetch limit"
	}
	p.headline("%s %s unacked (%s)", p.clientsDo("holds", "hold"), text.Count(h.Held), limit)
	p.because("%s finishes %s/s, so what it holds takes it %s.",
		located(h.Worst.Consumer), text.Rate(h.Worst.DoneRate), text.Seconds(h.Worst.Held.Float()/h.Worst.DoneRate))
	if p.Waiting() < 1 {
		p.extend("; %s %s", text.Plural(h.Others, "peer"), text.Verb(h.Others, "starves", "starve"))
		p.because("No message of %s is ready, so the other consumers cannot help.", p.name())
	}
}

func (p *page) tellSlowPeers(s diagnose.SlowPeers) {
	p.label("slow")
	slowest := s.Slow[0].DoneRate
	p.headline("%s %s/s of %s; peers do %s/s", p.clientsDo("acks", "ack"), text.Rate(slowest), p.name(),
		text.Rate(s.Brisk))
	for _, peer := range few(s.Slow) {
		p.because("%s is always at its prefetch of %s and finishes %s/s: each message stays with it for about %s s.",
			located(peer.Consumer), limitOf(peer.Consumer), text.Rate(peer.DoneRate), text.Rate(peer.Held.Float()/peer.DoneRate))
	}
	p.because("The broker sees slow code, late acks and network latency alike. "+
		"Time the handler: if it takes about %s ms, the code is slow. "+
		"If it is quick, ping the client: a long round trip is latency, a short one means late acks.",
		text.Count(1000/slowest))
}

func (p *page) tellPlacement(pl diagnose.Placement) {
	p.label("overloaded")
	p.headline("%s %s× the load: %d consumers on %d nodes",
		p.clientsDo("carries", "carry"), text.Rate(pl.Gap), len(p.Consumers), len(pl.Nodes))
	for _, node := range few(slices.Sorted(maps.Keys(pl.Nodes))) {
		peers := pl.Nodes[node]
		p.because("%s has %s at %s/s each.", text.Label(node), text.Plural(len(peers), "consumer"),
			text.Rate(peers[0].DoneRate))
	}
	p.because("Every node passes on the same amount of %s, and its consumers divide it.", p.name())
}

func (p *page) tellAbsentMembers(a diagnose.AbsentMembers) {
	p.label("offline")
	first := a.Away[0]
	p.headline("%s offline and still dealt a share of %s", p.clientsDo("is", "are"), p.name())
	p.because("%s left %s ago; its session has queued %s and is dealt %s/s more.",
		text.Label(first.ID), text.Duration(p.ObservedAt.Sub(first.Offline)), count(first.Backlog), rate(first.OfferedRate))
}

func (p *page) tellUnevenDeal(d diagnose.UnevenDeal) {
	p.label("overloaded")
	dealt := d.Heavy.OfferedRate.Float()
	p.headline("the %s strategy deals %s %s of %s",
		text.Label(p.Strategy), p.clients(), text.Percent(dealt/p.Flow.In.Float()), p.name())
	p.because("It is dealt %s/s; the other members average %s/s.", text.Rate(dealt), text.Rate(dealt/d.Ratio))
}

func (p *page) tellSlowMembers(m diagnose.SlowMembers) {
	p.label("slow")
	worst := m.Slow[0]
	p.headline("%s %s/s of the %s/s dealt on %s", p.clientsDo("does", "do"), rate(worst.Load), rate(worst.OfferedRate),
		p.name())
	for _, c := range few(m.Slow) {
		p.because("%s has %s waiting.", located(c), count(c.Backlog))
	}
	p.because("%s %s up.", text.Plural(len(m.Healthy), "other member"), text.Verb(len(m.Healthy), "keeps", "keep"))
	if worst.HandlerMillis.Above(0) {
		p.because("It reports %s ms for each message, against %s ms on a member that keeps up.",
			count(worst.HandlerMillis), count(m.Healthy[0].HandlerMillis))
	}
	if p.Style == model.Pool {
		p.because("The %s strategy deals a slow member its full share; the others never take it over.",
			text.Label(cmp.Or(p.Strategy, "broker's")))
	}
}

func (p *page) tellHotPartition(h diagnose.HotPartition) {
	p.label("overloaded")
	p.headline("%s takes %s of %s, all on %s", p.partitions(h.Partition), text.Percent(h.Rate/h.Total), p.name(),
		p.clients())
	p.because("It gets %s/s of the topic's %s/s, and has %s waiting.",
		text.Rate(h.Rate), text.Rate(h.Total), text.Count(h.Partition.Lag()))
}

func (p *page) tellUnevenOwners(o diagnose.UnevenOwners) {
	p.label("overloaded")
	p.headline("%s %s of %s; a peer has %d",
		p.clientsDo("owns", "own"), text.Plural(o.Most, p.partitionWord()), p.name(), o.Fewest)
	p.because("%s are dealt to %d consumers; the busiest is offered %s/s of %s/s.",
		text.Plural(len(p.Partitions), p.partitionWord()), len(p.Consumers), rate(o.Heavy[0].OfferedRate), rate(p.Flow.In))
}
