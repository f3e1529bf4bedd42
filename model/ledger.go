package model

import (
	"maps"
	"slices"
	"time"
)

const (
	// nameWait is how long a counted loss waits for a stale row, an event or a
	// gauge to say where it happened.
	nameWait = 22 * time.Second
	// gaugeWait is how long the queues' gauges need to catch up with a counter.
	gaugeWait = 9 * time.Second
)

// account reconciles everything known about one cause, so that a loss seen in
// several ways is logged once. The broker's counters set the total; events,
// per-queue counters and inference only put names to parts of it.
type account struct {
	Cause
	unlabelled bool
	before     int64 // counted before watching began
	counted    int64
	logged     int64
	levels     []Point // counted, at each recent reading that moved it
	moved      Time
	lostEvents bool
	keptEvents bool
}

func (a *account) unnamed() int64 { return max(0, a.counted-a.logged) }

// due is the unnamed loss that was already counted at the given time.
func (a *account) due(by Time) int64 {
	i := points(a.levels).index(by)
	if i < 0 {
		return 0
	}
	return max(0, min(int64(a.levels[i].Value), a.counted)-a.logged)
}

// remainder describes counted loss that nothing has named.
func (a *account) remainder(feed Feed) DropKey {
	key := DropKey{Cause: a.Cause, Certainty: Counted}
	if a.Fate == Uncertain && feed == FeedLive && a.lostEvents && !a.keptEvents {
		key.Fate = Lost // a sample of the feed vouches for the rest
	}
	return key
}

type counterKey struct {
	Cause
	part        string
	named, echo bool
}

type ledger struct {
	dropLog
	accounts []account
	readings map[counterKey]Point
}

func (l *ledger) fork() ledger {
	accounts := slices.Clone(l.accounts)
	for i := range accounts {
		accounts[i].levels = slices.Clone(accounts[i].levels)
	}
	return ledger{l.dropLog.fork(), accounts, maps.Clone(l.readings)}
}

// account finds the counters that include a cause, or nil.
func (l *ledger) account(cause Cause) *account {
	for i := range l.accounts {
		a := &l.accounts[i]
		if a.Cause == cause || a.Reason == cause.Reason && a.Fate == Uncertain {
			return a
		}
	}
	return nil
}

// read takes in the broker's counters: first the totals, then the named parts.
func (l *ledger) read(counters []LossCounter, at Time) {
	if len(counters) == 0 {
		return
	}
	if l.readings == nil {
		l.readings = map[counterKey]Point{}
	}
	for i := range counters {
		if c := &counters[i]; c.Publisher == "" {
			l.readTotal(c, at)
		}
	}
	for i := range counters {
		if c := &counters[i]; c.Publisher != "" {
			rise, _ := l.rise(c, at)
			l.name(DropKey{Cause: c.Cause, Certainty: Counted, Topic: c.Topic, Scope: c.Scope, Publisher: c.Publisher}, rise, at, nil)
		}
	}
	maps.DeleteFunc(l.readings, func(key counterKey, p Point) bool { return key.named && at.Sub(p.At) > shortSpan })
	for i := range l.accounts {
		a := &l.accounts[i]
		if excess := a.logged - a.counted; excess > 0 { // events that came after a counter had told of their loss
			a.logged -= l.retract(a.Reason, excess, at)
		}
		a.levels = a.levels[max(0, points(a.levels).index(at.Add(-nameWait))):]
		if len(a.levels) == 0 || a.levels[len(a.levels)-1].Value != float64(a.counted) {
			a.levels = append(a.levels, Point{at, float64(a.counted)})
		}
	}
}

func (l *ledger) readTotal(c *LossCounter, at Time) {
	a := l.account(c.Cause)
	if a == nil {
		l.accounts = append(l.accounts, account{Cause: c.Cause, unlabelled: c.Unlabelled})
		a = &l.accounts[len(l.accounts)-1]
	}
	switch rise, first := l.rise(c, at); {
	case c.Echo:
		a.counted -= rise
	case first:
		a.before += rise
	case rise > 0:
		a.counted += rise
		a.moved = at
	}
}

// rise is how far a counter moved. One that fell starts again from there.
func (l *ledger) rise(c *LossCounter, at Time) (rise int64, first bool) {
	key := counterKey{c.Cause, c.Part, c.Publisher != "", c.Echo}
	last, known := l.readings[key]
	l.readings[key] = Point{at, float64(c.Total)}
	return max(0, c.Total-int64(last.Value)), !known
}

// name logs a loss. Where counters cover its cause it cannot exceed what they
// have left unnamed; only events, which run ahead of a poll, may.
func (l *ledger) name(key DropKey, count int64, at Time, queue *QueueHistory, aliases ...string) {
	if a := l.account(key.Cause); a != nil {
		if key.Certainty == Event {
			a.lostEvents = a.lostEvents || key.Fate == Lost
			a.keptEvents = a.keptEvents || key.Fate == Kept
		} else {
			count = min(count, a.unnamed())
		}
		a.logged += count
	}
	l.write(key, count, at, queue, aliases...)
}

// settle logs the counted loss that has waited long enough for a name.
func (l *ledger) settle(at Time, feed Feed, closing bool) {
	for i := range l.accounts {
		a := &l.accounts[i]
		wait := nameWait
		if closing || a.Kind == Harmless || a.Fate == Uncertain && !feed.Flowing() {
			wait = 0
		} else if a.Kind == NoSubscriber {
			wait = gaugeWait
		}
		due := a.due(at.Add(-wait))
		a.logged += due
		l.write(a.remainder(feed), due, at, nil)
	}
}

// Losses is a source's ledger at one moment.
type Losses struct {
	Log   []*Drop // oldest first
	Tally []*Drop // since watching began, repeats merged
	// Pending is counted and still waiting for a name. It is in neither list.
	Pending []*Drop
	Before  []LossCount
	Totals  Totals
	// Counted says that the broker has exact counters at all.
	Counted bool
	// Capped says that Tally ran out of rows: small, old drops lost their names.
	Capped bool
}

func (l *ledger) losses(feed Feed) Losses {
	out := Losses{Log: l.lines, Tally: l.tally, Capped: l.capped, Counted: len(l.accounts) > 0}
	for i := range l.accounts {
		a := &l.accounts[i]
		if a.before > 0 {
			out.Before = append(out.Before, LossCount{a.Cause, a.before})
		}
		if count := a.unnamed(); count > 0 {
			drop := &Drop{DropKey: a.remainder(feed), Count: count, First: a.moved, Last: a.moved, Source: l.source}
			out.Pending = append(out.Pending, drop)
			out.Totals.Add(drop)
		}
	}
	for _, drop := range l.tally {
		out.Totals.Add(drop)
	}
	return out
}
