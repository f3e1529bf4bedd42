package diagnose

import (
	"fmt"
	"math"
	"time"

	"mqtriage/model"
)

// smallBacklog is a depth not worth a word, however it moves.
const smallBacklog = 50

// commitCycle is how long a client may sit on finished work before it commits.
// Lag then climbs and falls like a saw, and only its lows mean anything.
const commitCycle = 6 * time.Second

// rises reports whether a gauge rose in each of several equal parts of a
// period. A burst lifts it in only some. No part is shorter than the broker's
// step, or than the time between polls.
func (s scene) rises(g model.Gauge, parts int, period time.Duration) bool {
	level := func(ago time.Duration) float64 { return g.At(s.ago(ago - slack/2)) } // a poll that came a moment late counts for its own part
	evenness := 6                                                                  // the smallest rise may be this many times below the average
	if s.Style == model.Partitioned && s.Spacing < commitCycle {
		period, evenness = period-commitCycle, 3
		level = func(ago time.Duration) float64 { low, _ := g.Range(s.ago(ago+commitCycle), s.ago(ago)); return low }
	}
	parts = min(parts, max(3, int((period+2*slack)/max(s.Spacing, slack))))
	part := max(period/time.Duration(parts), s.Step, s.Spacing-slack/4)
	rose := level(0) - level(part*time.Duration(parts))
	// A gauge and the polls each have a timer, so two polls can read the same refresh.
	mayRepeat := s.Style == model.Competing && parts > 3 && s.Flow.In.Float() > s.Flow.Out.Float()
	for i := range parts {
		after, before := level(part*time.Duration(i)), level(part*time.Duration(i+1))
		if mayRepeat && after == before && after >= smallBacklog {
			mayRepeat = false
		} else if !(after-before > max(0, rose/float64(evenness*parts))) {
			return false
		}
	}
	return s.Style != model.Partitioned || !(rose < commitCycle.Seconds()/2*s.Flow.In.Float()/float64(max(1, len(s.Readers))))
}

func (s scene) rising(parts int, period time.Duration) bool { return s.rises(s.Depths, parts, period) }

// creeping catches a backlog that bursts build faster than the pauses drain it.
func (s scene) creeping() bool {
	var lows [3]float64
	for i := range lows {
		to := s.ago(time.Duration(i) * time.Minute)
		lows[i], _ = s.Depths.Range(to.Add(-time.Minute), to)
	}
	return lows[0] > 1.2*lows[1] && lows[1] > 1.2*lows[2] && lows[2] >= smallBacklog
}

func (s scene) growing() bool {
	if !(s.Waiting() >= smallBacklog) {
		return false
	}
	if s.standing != nil && s.Depth.Float() > s.Depths.At(max(s.Depths.Since(), s.ago(s.Window()))) {
		return true
	}
	parts, period := 4, 20*time.Second
	switch s.Style {
	case model.Partitioned:
		period = s.grace() - 2*slack
	case model.Session, model.Pool:
		parts = 2
	}
	rose := s.Depth.Float() - s.Depths.At(s.ago(period))
	steady := s.rising(parts, period) && !(s.Flow.Out.Float() > s.Flow.In.Float()) && !(rose < 0.03*s.Flow.In.Float()*period.Seconds())
	return steady || s.creeping()
}

func backlogGrowing(s scene) *model.Finding {
	if s.Role != "" && s.Role != model.Broadcast || s.Pool != "" || s.OfflineSince() != 0 || !s.growing() || s.mayBeStalled() {
		return nil
	}
	if s.Attached.Float() == 0 && !(s.Outs.Rate(s.Window()/3) > 0 && s.ObservedAt.Sub(s.Deserted) > 2*s.Window()) || s.standing == nil && s.ObservedAt.Sub(s.Rebalanced) < s.grace() {
		return nil
	}
	in, out := s.Flow.In.Float(), s.Flow.Out.Float()
	f := finding(model.Warning, "slow-consumers", "%s falls behind: %s/s in, %s/s out, %s waiting", s.name(), model.Rate(in), model.Rate(out), model.Count(s.Depth.Float()))
	if !s.Flow.In.Known() || !s.Flow.Out.Known() {
		f.Summary = fmt.Sprintf("%s falls behind by %s/s, %s waiting", s.name(), model.Rate(s.Growth()), model.Count(s.Depth.Float()))
	}
	inBefore, outBefore, known := s.ratesBeforeBacklog()
	surge := known && in >= 1.5*inBefore && out >= 0.8*outBefore
	if s.standing != nil && s.standing.Cause == "producer-surge" { // it takes more to change a verdict than to give one
		surge = !known || in >= 1.2*inBefore && out >= 0.5*outBefore
	} else if s.standing != nil {
		surge = surge && in >= 2*inBefore
	}
	switch {
	case surge:
		f.Cause = "producer-surge"
		f.Summary = fmt.Sprintf("producers surge on %s: %s/s in, %s/s out, %s waiting", s.name(), model.Rate(in), model.Rate(out), model.Count(s.Depth.Float()))
		if known {
			because(f, "Before the backlog began %s/s arrived. The consumers have not slowed: they did %s/s then.", model.Rate(inBefore), model.Rate(outBefore))
		}
		advise(f, "Find out whether the surge is meant and will pass; if not, throttle the producer.")
	case known:
		because(f, "Before the backlog began %s/s arrived and %s/s were finished, so the change is not on the producers' side.", model.Rate(inBefore), model.Rate(outBefore))
	default:
		because(f, "It began before the history does, so slower consumers cannot be told from busier producers. Compare %s/s with this queue's usual rate.", model.Rate(in))
	}
	if f.Cause == "slow-consumers" {
		blame(f, "behind", s.ReadersWhere(func(r *model.Reader) bool {
			return r.Backlog.Float() >= smallBacklog/2 || s.Style == model.Competing && r.Held.Float() > 0
		})...)
	}
	if len(s.Readers) > 0 && s.Readers[0].HandlerMillis.Float() > 0 {
		because(f, "%s reports %s ms for each message.", model.Label(s.Readers[0].ID), model.Count(s.Readers[0].HandlerMillis.Float()))
	}
	s.describeOutlook(f)
	s.adviseCapacity(f)
	if s.Style == model.Partitioned && s.Role == "" {
		advise(f, "If old messages are worthless, resetting the offsets to now discards all %s of them:", model.Count(s.Depth.Float()))
		s.suggestReset(f, "now")
	}
	return f
}

// ratesBeforeBacklog are the rates while the queue last kept up, if there was
// traffic then and the history reaches that far.
func (s scene) ratesBeforeBacklog() (in, out float64, known bool) {
	began := s.Depths.LastAtMost(max(smallBacklog/2, s.Flow.In.Or(0)/2))
	if began == 0 {
		return 0, 0, false
	}
	calm := began.Add(-s.Step - 2*time.Second)
	if s.Style == model.Competing {
		calm = calm.Add(-s.Step) // its depth trails its counters
	}
	// The busier of two periods, so that traffic which had only just begun is not averaged with the silence before it.
	rate := func(c model.Counter, until model.Time) float64 {
		return max(c.RateUntil(until, time.Minute), c.RateUntil(until, s.Window()/2))
	}
	// Where readings were far apart, the backlog began well before one showed it.
	for back := time.Duration(0); back <= time.Minute; back += 5 * time.Second {
		if earlier := calm.Add(-back); rate(s.Outs, earlier) >= 0.9*rate(s.Ins, earlier) && !math.IsNaN(s.Ins.At(earlier.Add(-4*time.Second))) {
			calm = earlier
			break
		}
	}
	in, out = rate(s.Ins, calm), rate(s.Outs, calm)
	return in, out, in > 0 && out >= in/2 && !math.IsNaN(s.Ins.At(calm.Add(-4*time.Second)))
}

func (s scene) describeOutlook(f *model.Finding) {
	outlook := s.Outlook()
	if outlook.Behind.Known() {
		because(f, "The oldest waiting message is about %s old.", model.Seconds(outlook.Behind.Float()))
	}
	if outlook.UntilFull.Known() {
		because(f, "At this rate the queue is full in %s.", model.Seconds(outlook.UntilFull.Float()))
	}
	if s.TTL > 0 && outlook.UntilEnd.Known() {
		because(f, "It reaches the TTL of %s in %s.", model.Duration(s.TTL), model.Seconds(outlook.UntilEnd.Float()))
	}
}

func catchUpSurge(s scene) *model.Finding {
	const bigBacklog = 500
	if s.Role != "" || s.Pool != "" || s.Jumping() || !(s.Depth.Float() >= smallBacklog) {
		return nil
	}
	recent := max(s.Step, 10*time.Second)
	in, out := s.Ins.Rate(recent), s.Outs.Rate(recent)
	steady := s.Outs.Rate(recent/2) > out/4 && s.Outs.RateBefore(recent/2, recent/2) > out/4 // one leap is not a rate
	if !(out > 2*in && out >= 10 && steady && s.Depth.Float() < s.Depths.At(s.ago(recent))) {
		return nil
	}
	// The backlog must have stood, with slow consumption, before the speed-up: a burst drains as it arrives.
	var before float64
	stood := false
	for ago := recent + s.Step; ago <= 3*time.Minute && !stood; ago += 5 * time.Second {
		low, _ := s.Depths.Range(s.ago(ago+s.Window()*2/3), s.ago(ago))
		before = s.Outs.RateBefore(ago, s.Window()*2/3)
		stood = low >= bigBacklog && low >= 10*in && out >= 3*before
	}
	if !stood && s.standing == nil {
		return nil
	}
	untilEmpty := model.Seconds(s.Depth.Float() / (out - in))
	f := finding(model.Warning, "", "%s drains at %s/s: mind the database; empty in %s", s.name(), model.Rate(out), untilEmpty)
	if stood {
		because(f, "While the backlog stood, %s/s were finished.", model.Rate(before))
	}
	because(f, "Only %s/s arrive, so whatever the consumers write to is getting far more than its usual load, and will for %s.", model.Rate(in), untilEmpty)
	advise(f, "Watch the database behind the consumers. If it suffers, cut their threads or number: at %s/s the backlog still clears, in %s.",
		model.Rate((in+out)/2), model.Seconds(s.Depth.Float()/((out-in)/2)))
	if s.Style == model.Partitioned {
		advise(f, "Resetting the offsets to now ends the surge, and discards the %s messages not yet consumed:", model.Count(s.Depth.Float()))
		s.suggestReset(f, "now")
	}
	return f
}
