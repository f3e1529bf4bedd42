package diagnose

import (
	"time"

	"mqtriage/model"
	"mqtriage/model/history"
)

// DeadLetters is the code for failures that flow to another queue.
const DeadLetters = "dead-letters"

const steady, surge = "steady", "surge"

var deadLetters = rule{
	code: DeadLetters, ofQueue: deadLettering,
	ofEstate: unplaced(FindDeadLetters, kept(model.Rejected, model.RetryLimit)),
}

// DeadLettered is such a flow.
type DeadLettered struct {
	Loss     *history.Loss
	Refusers []Refuser
	// Share is the part of the arrivals that fails now, and ShareBefore what it was, where those are known.
	Share, ShareBefore model.Num
	// Delay says that it looks like a queue that holds messages back on purpose.
	Delay, Surge bool
}

func (d DeadLettered) cause() string {
	if d.Surge {
		return surge
	}
	return steady
}

func deadLettering(s scene) *Finding {
	asOf := s.estate.At
	if s.stands() {
		asOf = asOf.Add(-deadLetterRest)
	}
	loss := s.RecentLoss(asOf, model.Failed, model.Rejected, model.RetryLimit, model.Expired)
	if !s.need("messages lately failed", loss != nil) || !s.need("they were kept", loss.Fate == model.Kept) {
		return nil
	}
	facts, remedy := DeadLettered{Loss: loss}, ReturnDeadLetters
	goingOn := s.estate.At.Sub(loss.Last) <= s.Step+ongoing
	switch {
	case s.Role == model.DeadLetter: // they failed every retry, and there is nothing to weigh them against
		facts.Surge, remedy = goingOn, ReadDeadLetters
	case loss.Kind == model.Expired && s.Attached.Is(0) && s.Deserted == 0:
		facts.Delay = true
	default:
		facts.Share, facts.ShareBefore = s.failing(0, failurePeriod), s.failing(failurePeriod, jobMemory)
		facts.Surge = goingOn && s.failuresSurge(facts)
		if loss.Kind != model.Expired {
			facts.Refusers = s.refusers()
		}
	}
	f := newFinding(Info, facts, do(remedy)).blameRefusers(facts.Refusers)
	if facts.Surge && facts.Share.AtLeast(nearlyAll) {
		f.Severity = Critical
	} else if facts.Surge {
		f.Severity = Warning
	}
	return s.accountFor(f, loss)
}

// failing is the share of a period's arrivals that was neither finished nor left in the queue.
func (s scene) failing(ago, period time.Duration) model.Num {
	period = min(period, s.Ins.Covers()-ago)
	stayed := (s.Depths.At(s.ago(ago)) - s.Depths.At(max(s.Depths.Since(), s.ago(ago+period)))) / period.Seconds()
	arrived := s.Ins.RateBefore(ago, period)
	return model.Of(min(1, max(0, (arrived-s.Outs.RateBefore(ago, period)-stayed)/arrived)))
}

func (s scene) failuresSurge(d DeadLettered) bool {
	stillSurging := s.stands() && s.standing.Severity > Info
	asBefore := d.Share.Below(failureSurge*d.ShareBefore.Float()) && d.Share.Below(1.0/2) && !stillSurging
	return !d.Share.Below(usualFailures) && !asBefore
}
