package diagnose

import (
	"mqtriage/model"
	"mqtriage/model/history"
)

// QueueOverflow is the code for a queue that is at its limit, or soon will be.
const QueueOverflow = "queue-overflow"

var queueOverflow = rule{
	code: QueueOverflow, ofQueue: overflow, ofEstate: unplaced(FindFullQueue, gone(model.Overflow)),
	explains: []link{folds(BacklogGrowing)},
}

// Fullness is how far an overflow has gone.
type Fullness int

// The stages of an overflow.
const (
	Filling Fullness = iota
	AtLimit          // and nothing more arrives than leaves
	Refusing
	DeadLettering
	Evicting
)

// Overflow is a queue against its limit. Loss may be nil.
type Overflow struct {
	soleCause
	Stage     Fullness
	UntilFull model.Num
	Loss      *history.Loss
	// InBytes says which limit it is; HasRoom that the overflow is over.
	InBytes, HasRoom bool
}

func overflow(s scene) *Finding {
	if !s.ordinary() || !s.need("it holds its own messages", s.Style == model.Competing || s.Style == model.Session) {
		return nil
	}
	facts := Overflow{Loss: s.RecentLoss(s.estate.At, model.Overflow)}
	facts.InBytes = !s.Limit.Above(0) || s.ByteShare.Above(s.Waiting()/s.Limit.Float())
	if facts.Loss != nil || s.Full() {
		facts.Stage = s.fullness(facts.Loss != nil)
		facts.HasRoom = facts.Loss != nil && s.Waiting() < s.Limit.Float()/2 && s.ChangedAt >= facts.Loss.Last
	} else if facts.UntilFull = s.Outlook().UntilFull; !s.aboutToFill(facts.UntilFull) {
		return nil
	}
	f := newFinding(Warning, facts).blame(s.subscriber()...)
	if facts.Stage == Refusing || facts.Stage == Evicting {
		f.Severity = Critical
	}
	if fill := s.Noted().Fill; len(fill) > 0 {
		f.findBy(fill)
		if fill[0].Publisher != "" {
			f.Publishers = []string{fill[0].Publisher}
		}
	}
	s.adviseOnOverflow(f)
	switch {
	case facts.Loss != nil:
		return s.accountFor(f, facts.Loss)
	case facts.Stage != Filling || s.Style == model.Session: // a session's row may not show yet that it is full
		return s.claim(f, model.Overflow)
	}
	return f
}

func (s scene) aboutToFill(untilFull model.Num) bool {
	soon := untilFull.Below(fullSoon) && s.rising(staleParts, s.Window()*2/3)
	stillSoon := s.stands() && untilFull.Below(stillFullSoon)
	return s.need("it is full, or will be within a minute", soon || stillSoon) &&
		s.need("a good part of its limit is used", s.Waiting() > filling*s.Limit.Float())
}

func (s scene) fullness(dropping bool) Fullness {
	outrun := s.Flow.In.Above(pressure * s.Flow.Out.Float())
	likelyDropping := !s.Flow.In.Known() && s.DroppedBefore(model.Overflow)
	switch {
	case !dropping && !outrun && !likelyDropping:
		return AtLimit
	case s.Refuses:
		return Refusing
	case s.DeadLetters:
		return DeadLettering
	default:
		return Evicting
	}
}

func (s scene) adviseOnOverflow(f *Finding) {
	if len(s.Consumers) > 0 && s.OfflineSince() == 0 {
		f.advise(s.addCapacity()...)
	}
	if s.Style == model.Session && len(s.Topics) > 1 {
		f.advise(do(SplitTopics))
	}
	f.advise(do(RaiseLimit))
}
