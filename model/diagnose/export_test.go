package diagnose

import (
	"slices"

	"mqtriage/model/history"
	"mqtriage/model/loss"
)

// Unmet runs one rule again, and lists the conditions that did not hold.
func Unmet(code string, e *history.Estate, losses *loss.Losses) []string {
	r, t := rules[rank[code]], &trial{}
	for _, q := range e.Queues {
		if r.ofQueue != nil {
			r.ofQueue(scene{Queue: q, trial: t, estate: e})
		}
	}
	if r.ofEstate != nil {
		r.ofEstate(survey{Estate: e, trial: t, losses: losses, trails: findTrails(e, t)})
	}
	return slices.Compact(t.unmet)
}
