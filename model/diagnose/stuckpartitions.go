package diagnose

import (
	"slices"

	"mqtriage/model/history"
)

// A stuck consumer, where progress shows as offsets.

// PinnedOffset is an owner whose handler hangs. If Passed, it finishes later messages all the same.
type PinnedOffset struct {
	Stalled []*history.Partition
	First   *history.Partition
	Passed  bool
}

// Frozen is an owner that does not answer the broker either.
type Frozen struct{ Stalled []*history.Partition }

// HeldBack is shared partitions that wait for an acknowledgement.
type HeldBack struct{ Stalled []*history.Partition }

func (PinnedOffset) cause() string { return "pinned-offset" }
func (Frozen) cause() string       { return "unresponsive" }
func (HeldBack) cause() string     { return "no-acks" }

// stalled reports whether a partition has had work for a whole grace period and done none.
func (s scene) stalled(p *history.Partition) bool {
	period := s.grace() - slack
	return p.Lag() > 0 && p.Commits.Still() >= period && p.Ends.At(s.ago(period)) > p.Committed.Or(0)
}

// notAboutToStall is false while most of the lag is in partitions that have stood still, and
// will soon have done so long enough to say why. Until then it must not be put down to slowness.
func (s scene) notAboutToStall() bool {
	pausing := s.PartitionsWhere(func(p *history.Partition) bool {
		return p.Commits.Still() >= s.grace()/2 && p.Commits.Still() < s.grace()+commitCycle
	})
	mayBeStalled := !s.stands() && !s.SharedPartitions && 2*history.LagOf(pausing) > s.Depth.Float()
	return s.need("it is not about to prove stalled", !mayBeStalled)
}

func stuckPartitions(s scene) *Finding {
	stalled := s.PartitionsWhere(func(p *history.Partition) bool {
		return s.stalled(p) && (p.Owner != "" || s.SharedPartitions)
	})
	if !s.need("an offset stands still with work behind it", len(stalled) > 0) || !s.need("none just leapt", !s.Jumping) {
		return nil
	}
	if s.SharedPartitions {
		return heldBack(s, stalled)
	}
	byOwner := map[string][]*history.Partition{}
	for _, p := range stalled {
		if s.longHeld(p) {
			byOwner[p.Owner] = append(byOwner[p.Owner], p)
		}
	}
	owners := s.ConsumersWhere(func(c *history.Consumer) bool {
		own := byOwner[c.ID]
		return len(own) > 0 && s.settled(c) && s.need("its owner is not merely slow", !merelySlow(c, own))
	})
	if len(owners) == 0 {
		return nil
	}
	theirs := ownedBy(owners)
	stalled = slices.DeleteFunc(stalled, func(p *history.Partition) bool { return !theirs(p) })
	if owners[0].Unresponsive {
		return newFinding(Critical, Frozen{stalled}, do(RestartFrozen)).blame(owners...)
	}
	first := byOwner[owners[0].ID][0]
	facts := PinnedOffset{stalled, first, passed(first)}
	f := newFinding(Critical, facts, Action{Do: FindHungHandler, Partition: first}).blame(owners...)
	if facts.Passed {
		f.Severity = Warning
	}
	return f
}

// passed reports whether the owner has finished nearly all it fetched past the offset.
func passed(p *history.Partition) bool {
	return p.Cached.Above(0) && p.Cached.Float() <= pinnedShare*min(p.Lag(), fetchLimit)
}

// merelySlow tells a client that is behind on all its partitions, and working, from a stuck one.
func merelySlow(c *history.Consumer, stalled []*history.Partition) bool {
	lag := history.LagOf(stalled)
	othersKeepUp := c.Owns > len(stalled) && c.Backlog.Float()-lag < elsewhere*lag
	working := c.Rate.Above(crawlShare*c.OfferedRate.Float()) && c.Load.Above(0)
	return working && !c.Unresponsive && !othersKeepUp && !slices.ContainsFunc(stalled, passed)
}

func heldBack(s scene, stalled []*history.Partition) *Finding {
	commitsSeldom := s.Handled.Above(0) && len(stalled) == len(s.Partitions) && !s.stands()
	holds := s.need("no consumer has just come or gone", s.since(s.Rebalanced) >= s.grace()) &&
		s.need("the offsets do not just trail the work", !commitsSeldom)
	if !holds {
		return nil
	}
	holders := s.ConsumersWhere(func(c *history.Consumer) bool { return c.Held.Above(0) && c.Rate.Is(0) })
	return newFinding(Warning, HeldBack{stalled}, do(FindUnacked)).blame(holders...)
}
