package diagnose

import (
	"cmp"
	"slices"
	"time"

	"mqtriage/model/history"
)

// Skew in a pool, where the broker deals messages out without looking at who has room.

// AbsentMembers are offline and still dealt their share.
type AbsentMembers struct{ Away []*history.Consumer }

// UnevenDeal is a strategy that favours one member, by Ratio.
type UnevenDeal struct {
	Heavy *history.Consumer
	Ratio float64
}

// SlowMembers do less than they are dealt, while the Healthy keep up.
type SlowMembers struct{ Slow, Healthy []*history.Consumer }

func (AbsentMembers) cause() string { return "offline-member" }
func (UnevenDeal) cause() string    { return "strategy" }
func (SlowMembers) cause() string   { return "slow-member" }

// keepsUp reports whether a consumer has no backlog to speak of.
func keepsUp(c *history.Consumer) bool {
	little := max(noBacklog, commitCycle.Seconds()*c.OfferedRate.Or(0))
	return c.Offline == 0 && c.Backlog.Below(little) && !c.Load.Below(keepsUpShare*c.OfferedRate.Float())
}

func poolSkew(s scene) *Finding {
	healthy := s.ConsumersWhere(func(c *history.Consumer) bool { return keepsUp(c) && c.Backlog.Below(noBacklog) })
	if !s.need("some member keeps up", len(healthy) > 0) {
		return nil
	}
	away := s.ConsumersWhere(func(c *history.Consumer) bool {
		stillDealt := c.Backlog.Above(0) && c.OfferedRate.Or(1) > 0
		return c.Offline != 0 && s.since(c.Offline) >= s.grace() && stillDealt
	})
	if s.need("an offline member is still dealt messages", len(away) > 0) {
		return newFinding(Warning, AbsentMembers{away}, Action{Do: ReturnMember, Consumer: away[0]}).blame(away...)
	}
	if f := unevenDeal(s); f != nil {
		return f
	}
	slow := s.ConsumersWhere(s.lagsInPool)
	if len(slow) == 0 {
		return nil
	}
	return newFinding(Warning, SlowMembers{slow, healthy}, Action{Do: FixSlowMember, Consumer: slow[0]}).blame(slow...)
}

func (s scene) lagsInPool(c *history.Consumer) bool {
	// One row can catch a burst. Two, or a backlog of many seconds' work, cannot.
	lasting := c.Loads.At(s.ago(s.Step+2*slack)) >= smallBacklog || c.Backlog.Above(busyBacklog*c.Load.Float())
	return c.Offline == 0 && s.settled(c) &&
		s.need("a member has a lasting backlog", c.Backlog.AtLeast(smallBacklog) && lasting) &&
		s.need("it does less than it is dealt", c.Load.Below(balanced*c.OfferedRate.Float()))
}

func unevenDeal(s scene) *Finding {
	members := s.ConsumersWhere(func(c *history.Consumer) bool {
		measured := c.Offers.Covers() >= s.Step-slack && s.since(c.Joined) >= 2*s.Step
		return c.Offline == 0 && c.Special == "" && measured
	})
	if !s.need("its strategy can favour a member", s.Biased()) || len(members) < 2 {
		return nil
	}
	heavy, ratio := overloaded(members, func(c *history.Consumer) float64 { return c.OfferedRate.Float() }, s.Window())
	if !s.need("one member is dealt far more", heavy != nil) {
		return nil
	}
	return newFinding(Warning, UnevenDeal{heavy, ratio}, do(DealEvenly)).blame(heavy)
}

// overloaded finds the item with well over twice the average of the others, in a fair sample.
func overloaded[T any](items []*T, rate func(*T) float64, window time.Duration) (heaviest *T, ratio float64) {
	var total float64
	for _, item := range items {
		total += rate(item)
	}
	heaviest = slices.MaxFunc(items, func(a, b *T) int { return cmp.Compare(rate(a), rate(b)) })
	ratio = rate(heaviest) * float64(len(items)-1) / (total - rate(heaviest))
	if ratio >= overload && rate(heaviest)*window.Seconds() >= fairSample {
		return heaviest, ratio
	}
	return nil, 0
}
