package diagnose

import (
	"cmp"
	"slices"

	"mqtriage/model"
	"mqtriage/model/history"
)

// MixedSubscriptions is the code for a group whose members want different messages.
const MixedSubscriptions = "mixed-subscriptions"

// The broker serves whichever member spoke last, so the others stall and catch up by turns.
var mixedSubscriptions = rule{code: MixedSubscriptions, ofQueue: disagreement, explains: []link{
	folds(IdleConsumers, UnownedQueue, StuckConsumer, ConsumerSkew, BacklogGrowing, CatchUpSurge),
}}

// Camps is a group's members by what they subscribe to.
type Camps map[string][]*history.Consumer

// MixedTopics leaves the partitions unread that are dealt to a member who does not want them.
type MixedTopics struct {
	Camps    Camps
	Stranded []*history.Partition
}

// MixedFilters makes members pass over each other's messages.
type MixedFilters struct{ Camps Camps }

func (MixedTopics) cause() string  { return "topics" }
func (MixedFilters) cause() string { return "tags" }

func disagreement(s scene) *Finding {
	if !s.partitioned() || !s.ordinary() || !s.need("it has several consumers", len(s.Consumers) > 1) {
		return nil
	}
	f := cmp.Or(mixedTopics(s), mixedFilters(s))
	if f != nil {
		f.Family = s.Scope
	}
	return f
}

func mixedTopics(s scene) *Finding {
	odd, camps := dissenters(s, func(c *history.Consumer) string { return c.Topics })
	if !s.need("members differ in topics", len(odd) > 0) {
		return nil
	}
	facts := MixedTopics{camps, s.Orphans()}
	f := newFinding(Warning, facts, do(AlignSubscribers)).blame(odd...)
	if history.LagOf(facts.Stranded) > 0 {
		f.Severity = Critical
	}
	return f
}

func mixedFilters(s scene) *Finding {
	odd, camps := dissenters(s, func(c *history.Consumer) string { return c.Selector })
	if !s.need("members differ in filters", len(odd) > 0) {
		return nil
	}
	readAgain := Action{Do: ReadAgain, At: disagreeingSince(s)}
	return newFinding(Critical, MixedFilters{camps}, do(AlignSubscribers), readAgain).blame(odd...)
}

// dissenters groups the consumers by what they report. Those outside a
// majority are at fault; without one, nobody can be called right.
func dissenters(s scene, view func(*history.Consumer) string) (odd []*history.Consumer, camps Camps) {
	reporting := s.ConsumersWhere(func(c *history.Consumer) bool { return view(c) != "" && s.settled(c) })
	camps = Camps{}
	for _, c := range reporting {
		camps[view(c)] = append(camps[view(c)], c)
	}
	inMajority := func(c *history.Consumer) bool { return 2*len(camps[view(c)]) > len(reporting) }
	return slices.DeleteFunc(slices.Clone(reporting), inMajority), camps
}

// disagreeingSince is when the first member with a second filter started, or 0.
func disagreeingSince(s scene) model.Time {
	members := s.ConsumersWhere(func(c *history.Consumer) bool { return c.Selector != "" })
	slices.SortFunc(members, func(a, b *history.Consumer) int { return cmp.Compare(a.Started, b.Started) })
	second := slices.IndexFunc(members, func(c *history.Consumer) bool { return c.Selector != members[0].Selector })
	if second < 0 || members[0].Started == 0 {
		return 0
	}
	return members[second].Started
}
