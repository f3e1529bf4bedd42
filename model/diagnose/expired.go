package diagnose

import (
	"mqtriage/model"
	"mqtriage/model/history"
)

// MessagesExpired is the code for messages that grew too old before they were read.
const MessagesExpired = "messages-expired"

var messagesExpired = rule{code: MessagesExpired, ofQueue: expiry, ofEstate: unplaced(FindTTL, gone(model.Expired))}

// Expiry is loss to a time to live.
type Expiry struct {
	soleCause
	Loss *history.Loss
}

// Retention is loss to the deletion of old data. Either Loss or Passed may be missing.
type Retention struct {
	soleCause
	Loss *history.Loss
	// Passed are the partitions whose oldest message is past the offset, by Missing in all.
	Passed  []*history.Partition
	Missing float64
}

func expiry(s scene) *Finding {
	loss := s.RecentLoss(s.estate.At, model.Expired)
	if s.Style == model.Partitioned {
		return retention(s, loss)
	}
	if !s.need("messages lately expired", loss != nil) || !s.need("they were not kept", loss.Fate != model.Kept) {
		return nil
	}
	f := newFinding(Critical, Expiry{Loss: loss}).blame(s.subscriber()...)
	if s.Style == model.Session {
		f.advise(do(KeepReading))
	} else {
		f.advise(append(s.addCapacity(), do(RaiseTTL))...)
	}
	return s.accountFor(f, loss)
}

func retention(s scene, loss *history.Loss) *Finding {
	missing := func(p *history.Partition) float64 { return p.Start.Float() - p.Committed.Float() - p.Cached.Or(0) }
	passed := s.PartitionsWhere(func(p *history.Partition) bool { return missing(p) > 0 })
	inUse := len(s.Consumers) > 0 || s.Flow.In.Above(0) || s.stands()
	deleted := loss != nil ||
		s.need("the oldest stored message is past the offset", len(passed) > 0) && s.need("the group is in use", inUse)
	if !s.ordinary() || !deleted {
		return nil
	}
	facts := Retention{Loss: loss, Passed: passed}
	for _, p := range passed {
		facts.Missing += missing(p)
	}
	return newFinding(Critical, facts, do(Resend), do(RaiseRetention))
}
