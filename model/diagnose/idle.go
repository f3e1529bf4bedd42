package diagnose

import "mqtriage/model/history"

// IdleConsumers is the code for more consumers than partitions.
const IdleConsumers = "idle-consumers"

var idleConsumers = rule{code: IdleConsumers, ofQueue: spares}

// Spares is how many consumers own nothing.
type Spares struct {
	soleCause
	Idle int
}

func spares(s scene) *Finding {
	crowded := s.dealsPartitions() &&
		s.need("all of it was read", !s.Partial) &&
		s.need("it has more consumers than partitions", len(s.Consumers) > len(s.Partitions))
	if !crowded {
		return nil
	}
	idle := s.ConsumersWhere(func(c *history.Consumer) bool { return c.Owns == 0 })
	if !s.need("some own nothing", len(idle) > 0) {
		return nil
	}
	return newFinding(Info, Spares{Idle: len(idle)}, do(KeepSpares)).blame(idle...)
}
