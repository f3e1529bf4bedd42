package sources

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mqtriage/model"
)

// stint is how long a row is followed once picked: long enough for the rules.
const stint = 45 * time.Second

// Attention shares a few close looks among the rows of a large estate.
type Attention struct{ looks map[string]look }

type look struct {
	began model.Time
	level float64
}

// Candidate is a row whose cheap figure, such as its depth, is not zero.
type Candidate struct {
	ID    string
	Level float64
	// Urgent rows are losing messages.
	Urgent bool
}

// Choose picks up to limit rows to read closely. Rows with a finding get at
// most half the places, so that a new fault is always noticed. Then come rows
// that have grown since they were last picked, and the others take turns.
func (a *Attention) Choose(now model.Time, suspects []string, candidates []Candidate, limit int) []string {
	if a.looks == nil {
		a.looks = map[string]look{}
	}
	present := make(map[string]bool, len(candidates))
	type ranked struct {
		Candidate
		rank  int
		began model.Time
	}
	queue := make([]ranked, len(candidates))
	for i, c := range candidates {
		last, known := a.looks[c.ID]
		present[c.ID], queue[i] = true, ranked{c, 3, last.began}
		switch grown := c.Level >= 1.5*last.level+5; {
		case c.Urgent:
			queue[i].rank = 0
		case known && now.Sub(last.began) < stint && c.Level >= 5, known && grown:
			queue[i].rank, queue[i].began = 1, 0
		case grown:
			queue[i].rank = 2
		}
	}
	maps.DeleteFunc(a.looks, func(id string, _ look) bool { return !present[id] })
	slices.SortFunc(queue, func(x, y ranked) int {
		return cmp.Or(cmp.Compare(x.rank, y.rank), cmp.Compare(x.began, y.began), cmp.Compare(y.Level, x.Level),
			cmp.Compare(x.ID, y.ID))
	})
	chosen := slices.Clone(suspects[:min(len(suspects), limit/2)])
	idle := max(1, limit/8) // a standing backlog, or a message in passing, deserves few places
	for _, c := range queue {
		if len(chosen) < limit && !slices.Contains(chosen, c.ID) && (c.rank < 3 || idle > 0) {
			if chosen = append(chosen, c.ID); c.rank == 3 {
				idle--
			}
		}
	}
	for _, c := range queue {
		last, known := a.looks[c.ID]
		switch {
		case slices.Contains(chosen, c.ID) && (!known || now.Sub(last.began) >= stint):
			a.looks[c.ID] = look{now, c.Level}
		case !known && c.rank == 2:
			a.looks[c.ID] = look{0, c.Level} // passed over: from now on only growth makes it news
		}
	}
	return chosen
}
