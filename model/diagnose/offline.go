package diagnose

import (
	"time"

	"mqtriage/model"
	"mqtriage/model/history"
)

// OfflineSession is the code for a session that queues while its client is away.
const OfflineSession = "offline-session"

var offlineSession = rule{code: OfflineSession, ofQueue: absence, explains: []link{
	folds(QueueOverflow, BacklogGrowing),
}}

// Absence is how a session stands. Loss is nil until it has overflowed.
type Absence struct {
	soleCause
	Away    time.Duration
	Outlook history.Outlook
	Loss    *history.Loss
}

func absence(s scene) *Finding {
	queuing := s.need("its client is away", s.OfflineSince() != 0) &&
		s.need("it is not judged in a pool", s.Pool == "") &&
		s.need("messages wait", s.Depth.Above(0))
	if !queuing {
		return nil
	}
	outlook, loss := s.Outlook(), s.RecentLoss(s.estate.At, model.Overflow)
	facts := Absence{Away: s.since(s.OfflineSince()), Outlook: outlook, Loss: loss}
	urgent := loss != nil || s.Full() || outlook.UntilFull.Below(fullSoon) || outlook.UntilEnd.Below(fullSoon)
	if !s.need("it is not back in a moment, as most are", urgent || facts.Away >= s.grace()) {
		return nil
	}
	timeLeft := min(outlook.UntilEnd.Float(), outlook.UntilFull.Else(outlook.UntilEnd).Float())
	f := newFinding(Info, facts, Action{Do: BringBack, Amount: timeLeft}).blame(s.subscriber()...)
	unbounded := !outlook.UntilFull.Known() && outlook.Growth.Above(0) && s.Depth.AtLeast(smallBacklog)
	fills := s.Full() || outlook.UntilFull.Below(fillsSoon) || unbounded
	wasWarning := s.stands() && s.standing.Severity > Info && !outlook.UntilFull.Above(2*fillsSoon)
	switch {
	case loss != nil:
		f.Severity = Critical
	case fills || outlook.UntilEnd.Below(endsSoon) || wasWarning:
		f.Severity = Warning
	}
	return f
}
