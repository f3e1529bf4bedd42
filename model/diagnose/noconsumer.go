package diagnose

import (
	"time"

	"mqtriage/model"
)

// NoConsumer is the code for messages that keep arriving where nobody takes them.
const NoConsumer = "no-consumer"

var noConsumer = rule{code: NoConsumer, ofQueue: desertion, explains: []link{
	folds(IdleConsumers, UnownedQueue, StuckConsumer, ConsumerSkew, BacklogGrowing),
	causes(sameQueue, QueueOverflow, MessagesExpired),
}}

// Desertion is how long there has been no consumer. Unless Left, there was none when watching began.
type Desertion struct {
	soleCause
	For  time.Duration
	Left bool
	// Trickle says that so little arrives that it may be meant.
	Trickle bool
}

func desertion(s scene) *Finding {
	window := s.Window()
	deserted := s.need("consumers attach to it", s.Style == model.Competing || s.Style == model.Partitioned) &&
		s.ordinary() &&
		s.need("it is up", !s.Down) &&
		s.need("nobody is attached", s.Attached.Is(0) && len(s.Consumers) == 0) &&
		s.need("messages wait", s.Depth.Above(0)) &&
		s.need("it is no delay queue", s.TTL == 0 || !s.DeadLetters)
	if !deserted {
		return nil
	}
	if !s.need("no poller makes progress", !s.polled()) || !s.stands() && !s.fillsUnread() {
		return nil
	}
	usual := s.Ins.RateBefore(window, jobMemory)
	surges := s.Ins.Rate(window) > max(trickle, failureSurge*usual)
	if !s.need("it is not parked, or far more arrives than before", !s.expected.Parked || surges) {
		return nil
	}
	if s.Deserted != 0 {
		return newFinding(Critical, Desertion{For: s.since(s.Deserted), Left: true}, do(StartConsumers), do(Retire))
	}
	arriving := model.Of(s.Ins.Rate(time.Minute)).Or(s.Growth())
	facts := Desertion{For: s.since(s.FirstSeen), Trickle: arriving < trickle && s.Depth.Below(smallBacklog)}
	if facts.Trickle {
		return newFinding(Info, facts, do(StartConsumers), do(Retire))
	}
	return newFinding(Warning, facts, do(StartConsumers), do(Retire))
}

// polled reports whether messages are taken without a consumer: just now, or at intervals that are not overdue.
func (s scene) polled() bool {
	justNow := s.Outs.Rate(s.Window()) > 0 && s.Outs.Still() < s.Window()*2/3-slack
	onSchedule := s.Deserted == 0 && s.Outs.Still() < usualPauses*s.Outs.LongestPause(s.Depths)
	return (justNow || onSchedule) && !s.Jumping
}

func (s scene) fillsUnread() bool {
	window := s.Window()
	counted := s.Ins.Rate(window/2) > 0 && s.Ins.RateBefore(window/2, time.Minute) > 0
	uncounted := !s.Flow.In.Known() && s.rising(staleParts, window)
	return s.need("it is not just a restart", s.since(s.Deserted) >= min(window, s.grace())-slack) &&
		s.need("it has been watched for a while", s.watchedFor(window*2/3) || s.Ins.Covers() >= window) &&
		s.need("messages keep arriving", counted || uncounted)
}
