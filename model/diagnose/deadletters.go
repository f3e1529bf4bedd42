package diagnose

import (
	"mqtriage/model"
	"mqtriage/model/history"
)

// DeadLetters is the code for failures that flow to another queue.
const DeadLetters = "dead-letters"

var deadLetters = rule{
	code: DeadLetters, ofQueue: deadLettering,
	ofEstate: unplaced(FindDeadLetters, kept(model.Rejected, model.RetryLimit)),
}

// DeadLettered is such a flow.
type DeadLettered struct {
	soleCause
	Loss     *history.Loss
	Refusers []Refuser
	// Delay says that it looks like a queue that holds messages back on purpose.
	Delay bool
}

func deadLettering(s scene) *Finding {
	loss := s.RecentLoss(s.estate.At, model.Failed, model.Rejected, model.RetryLimit, model.Expired)
	if !s.need("messages lately failed", loss != nil) || !s.need("they were kept", loss.Fate == model.Kept) {
		return nil
	}
	facts := DeadLettered{Loss: loss}
	if s.Role == model.DeadLetter {
		return s.accountFor(newFinding(Warning, facts, do(ReadDeadLetters)), loss)
	}
	if loss.Kind == model.Expired {
		facts.Delay = s.Attached.Is(0) && s.Deserted == 0
	} else {
		facts.Refusers = s.refusers()
	}
	f := newFinding(Warning, facts, do(ReturnDeadLetters)).blameRefusers(facts.Refusers)
	if facts.Delay {
		f.Severity = Info
	}
	return s.accountFor(f, loss)
}
