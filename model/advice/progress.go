package advice

import (
	"time"

	"mqtriage/model"
	"mqtriage/model/diagnose"
	"mqtriage/model/history"
	"mqtriage/model/text"
)

// Findings about messages that do not move, or move too slowly or too fast.

func (p *page) describeOutlook() {
	outlook := p.Outlook()
	if outlook.Behind.Known() {
		p.because("The oldest waiting message is about %s old.", text.Seconds(outlook.Behind.Float()))
	}
	if outlook.UntilFull.Known() {
		p.because("At this rate the queue is full in %s.", text.Seconds(outlook.UntilFull.Float()))
	}
	if p.TTL > 0 && outlook.UntilEnd.Known() {
		p.because("It reaches the TTL of %s in %s.", text.Duration(p.TTL), text.Seconds(outlook.UntilEnd.Float()))
	}
}

func (p *page) tellDesertion(d diagnose.Desertion) {
	p.headline("nobody consumes %s: %s waiting, +%s/s", p.name(), count(p.Depth), text.Rate(p.Flow.In.Or(p.Growth())))
	if d.Left {
		p.because("Its last consumer left %s ago.", text.Duration(d.For))
	} else {
		p.because("It has had no consumer since watching began, %s ago.", text.Duration(d.For))
	}
	if d.Trickle {
		p.because("So little arrives that it may be a parking lot. It becomes a warning if more does.")
	}
	p.describeOutlook()
}

func (p *page) tellStranded(s diagnose.Stranded) {
	p.headline("no consumer owns %s of %s: %s wait", p.partitions(s.Partitions...), p.name(), lag(s.Partitions))
	if first := s.Partitions[0]; first.WriteOnly {
		p.because("The topic has more write %[1]ss than read %[1]ss, or is not readable on %s: "+
			"producers fill %[1]ss that consumers are never dealt.", p.partitionWord(), text.Label(first.Node))
	} else {
		p.because("No client holds these. Their offsets have stood still for %s.", text.Duration(first.Commits.Still()))
	}
}

func (p *page) tellSpares(s diagnose.Spares) {
	p.label("idle")
	p.headline("%d consumers for %s on %s: %d idle",
		len(p.Consumers), text.Plural(len(p.Partitions), p.partitionWord()), p.name(), s.Idle)
	p.because("A %s has one owner, so %s nothing.", p.partitionWord(), p.clientsDo("gets", "get"))
}

func (p *page) silence(c *history.Consumer) time.Duration { return max(c.Dones.Still(), p.Window()) }

func (p *page) tellNoAcks(n diagnose.NoAcks) {
	p.label("stuck")
	var held float64
	for _, c := range n.Consumers {
		held += c.Held.Float()
	}
	p.headline("%s %s of %s, no ack for %s",
		p.clientsDo("holds", "hold"), text.Count(held), p.name(), text.Duration(p.silence(n.Consumers[0])))
	if p.Style == model.Session {
		p.headline("%s never acks: %s inflight, %s queued behind them", p.name(), text.Count(held), count(p.Depth))
	}
	for _, c := range few(n.Consumers) {
		p.because("%s holds %s against a limit of %s and has acknowledged nothing for at least %s.",
			located(c), count(c.Held), limitOf(c), text.Duration(p.silence(c)))
	}
	if n.Doubt > 0 {
		p.because("It has room for more, so it may acknowledge in batches. If no ack comes within %s, it counts as stuck.",
			text.Duration(n.Doubt))
	} else if n.All {
		p.because("No consumer of this queue is making progress.")
	}
	p.because("A job that really takes this long looks the same; a thread dump of the client tells which it is.")
}

func (p *page) describeStall(stalled []*history.Partition) {
	p.label("stuck")
	p.because("The offsets of %s have not moved for %s, with %s messages behind them.",
		p.partitions(stalled...), text.Duration(stalled[0].Commits.Still()), lag(stalled))
}

func (p *page) tellPinnedOffset(o diagnose.PinnedOffset) {
	p.headline("%s stuck at one offset in %s of %s", p.clientsDo("is", "are"), p.partitions(o.Stalled...), p.name())
	p.describeStall(o.Stalled)
	if o.Passed {
		p.because(
			"It has only %s unfinished there: later messages were handled, and one hung handler pins the offset at %s. "+
				"A restart handles those again.",
			count(o.First.Cached),
			count(o.First.Committed),
		)
	} else {
		p.because("Nothing after offset %s is being finished.", count(o.First.Committed))
	}
}

func (p *page) tellFrozen(f diagnose.Frozen) {
	p.headline("%s connected but frozen: %s of %s %s still", p.clientsDo("is", "are"),
		p.partitions(f.Stalled...), p.name(), text.Verb(len(f.Stalled), "stands", "stand"))
	p.describeStall(f.Stalled)
	p.because("It does not answer the broker either: suspended, in a long GC pause, or cut off.")
}

func (p *page) tellHeldBack(h diagnose.HeldBack) {
	p.headline("unacknowledged messages hold back %s of %s", p.partitions(h.Stalled...), p.name())
	p.describeStall(h.Stalled)
	p.because("These consumers share every %s, and the offset waits for the oldest unacknowledged message.",
		p.partitionWord())
}

func (p *page) tellGrowth(g diagnose.Growth) {
	p.label("behind")
	in, out, waiting := rate(p.Flow.In), rate(p.Flow.Out), count(p.Depth)
	switch {
	case g.Surge:
		p.headline("producers surge on %s: %s/s in, %s/s out, %s waiting", p.name(), in, out, waiting)
	case p.Flow.In.Known() && p.Flow.Out.Known():
		p.headline("%s falls behind: %s/s in, %s/s out, %s waiting", p.name(), in, out, waiting)
	default:
		p.headline("%s falls behind by %s/s, %s waiting", p.name(), text.Rate(p.Growth()), waiting)
	}
	switch known := g.UsualIn.Known(); {
	case known && g.Surge:
		p.because("Before the backlog began %s/s arrived. The consumers have not slowed: they did %s/s then.",
			rate(g.UsualIn), rate(g.UsualOut))
	case known:
		p.because(
			"Before the backlog began %s/s arrived and %s/s were finished, so the change is not on the producers' side.",
			rate(g.UsualIn), rate(g.UsualOut),
		)
	case !g.Surge:
		p.because("It began before the history does, so slower consumers cannot be told from busier producers. "+
			"Compare %s/s with this queue's usual rate.", in)
	}
	if len(p.Consumers) > 0 && p.Consumers[0].HandlerMillis.Above(0) {
		p.because("%s reports %s ms for each message.", text.Label(p.Consumers[0].ID), count(p.Consumers[0].HandlerMillis))
	}
	p.describeOutlook()
}

func (p *page) tellCatchUp(c diagnose.CatchUp) {
	untilEmpty := text.Seconds(p.Depth.Float() / (c.Out - c.In))
	p.headline("%s drains at %s/s: mind the database; empty in %s", p.name(), text.Rate(c.Out), untilEmpty)
	if c.OutBefore.Known() {
		p.because("While the backlog stood, %s/s were finished.", rate(c.OutBefore))
	}
	p.because(
		"Only %s/s arrive, so whatever the consumers write to is getting far more than its usual load, and will for %s.",
		text.Rate(c.In), untilEmpty,
	)
}
