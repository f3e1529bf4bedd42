package advice

import (
	"cmp"

	"mqtriage/model"
	"mqtriage/model/diagnose"
	"mqtriage/model/text"
)

// Findings about messages that reach no queue, and about the nodes.

func (p *page) tellDeadEnd(end diagnose.DeadEnd) {
	amount, fate := text.Amount(end.Count, end.Scaled, false), "lost"
	if end.Fate == model.Kept {
		fate = "returned"
	}
	p.headline("nobody listens on %s: %s %s", cmp.Or(text.Label(end.Topic), p.dialect.entrance, "an unnamed topic"),
		amount, fate)
	if len(end.Publishers) > 0 {
		p.extend(", from %s", text.Names(end.Publishers))
	}
	p.because("%s messages reached the broker and matched nothing.", amount)
	switch {
	case end.Routed:
		p.because("It did route messages earlier: a queue or a binding has gone.")
	case end.Left.At != 0:
		p.because("%s subscribed to %s until %s ago.",
			text.Label(end.Left.Client), text.Label(end.Left.Topic), text.Seconds(end.LeftFor))
	case end.Nearest.Topic != "":
		p.because("The nearest subscription is %s, by %s: is one of the two misspelt?",
			text.Label(end.Nearest.Topic), text.Label(end.Nearest.Client))
	}
}

func (p *page) tellDeadEnds(ends diagnose.DeadEnds) {
	p.because("Messages to %s matched nothing. Of the first:", text.Names(ends.Topics))
	p.tellDeadEnd(ends.Worst)
	p.headline("nobody listens on %s: %s lost, most on %s",
		text.Plural(len(ends.Topics), "topic"), text.Amount(ends.Count, ends.Scaled, false), text.Label(ends.Worst.Topic))
}

func (p *page) tellUnrouted(u diagnose.Unrouted) {
	p.headline("%s messages matched no subscriber or queue", text.Count(float64(u.Count)))
	if !u.Uncertain {
		p.because("The broker counts them without saying where they were sent, " +
			"and no publisher that is still connected accounts for them.")
		return
	}
	p.because("This counter names no topic, and includes retained messages and topics that only a rule reads, " +
		"so these may be no loss at all.")
	if u.Rate > 0 {
		p.because("The rate jumped from %s/s to %s/s.", text.Rate(u.RateBefore), text.Rate(u.Rate))
	}
}

func (p *page) tellAlarm(a diagnose.Alarm) {
	p.headline("%s alarm on %s", text.Label(a.Cause), text.Label(a.Node))
	if a.Cause == model.NodeDown {
		p.headline("node %s is down or not answering", text.Label(a.Node))
	} else if a.Stops {
		p.extend(": publishers are blocked")
	}
	if a.Detail != "" {
		p.because("%s", text.Inert(a.Detail))
	}
	if len(a.Blocked) > 0 {
		p.because("Blocked now: %s.", text.Names(a.Blocked))
	}
}
