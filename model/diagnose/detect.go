package diagnose

import (
	"slices"
	"strconv"
	"strings"

	"mqtriage/model/history"
	"mqtriage/model/loss"
)

// detectOnQueue runs every rule on a queue that was read.
func (t *Tracker) detectOnQueue(e *history.Estate, q *history.Queue) {
	d := t.dockets[q.ID]
	staysOpen := !q.Depth.Is(0) && q.ObservedAt.Sub(q.DetailedAt) < forgetBrief
	if q.Brief && (d.empty() || staysOpen) {
		return // a depth alone proves nothing either way
	}
	d.found, d.judgedAt = nil, t.round
	s := scene{Queue: q, estate: e, expected: t.expectations.Of(e.Name, q.Name, q.Unscoped())}
	for _, r := range rules {
		if r.ofQueue == nil || q.Brief {
			continue
		}
		s.standing = d.standing(Key{Source: e.Name, Code: r.code, QueueID: q.ID}).finding
		if f := r.ofQueue(s); f != nil {
			f.Code = r.code
			d.enter(t.temper(f.on(q), e), e)
		}
	}
	if !d.empty() {
		t.dockets[q.ID] = d
	} else if len(t.dockets) > 0 {
		delete(t.dockets, q.ID)
	}
}

// detectOnEstate runs the rules that are not about one present queue.
func (t *Tracker) detectOnEstate(e *history.Estate, losses *loss.Losses, update *history.Update) {
	t.trails.refresh(e, update)
	s := survey{Estate: e, losses: losses, trails: t.trails.found}
	for id, d := range t.dockets {
		if strings.HasPrefix(id, ofEstate) {
			d.found, d.judgedAt = nil, t.round
			t.dockets[id] = d
		}
		s.claimants = d.appendClaimants(s.claimants)
	}
	for _, r := range rules {
		if r.ofEstate == nil {
			continue
		}
		for _, f := range r.ofEstate(s) {
			f.Code = r.code
			id := ofEstate + f.Key.ID(0)
			d := t.dockets[id]
			if len(d.found) > 0 { // two with one key would hide each other
				f.Variant += "#" + strconv.Itoa(len(d.found))
			}
			d.judgedAt = t.round
			d.enter(t.temper(f, e), e)
			t.dockets[id] = d
		}
	}
}

// appendClaimants includes a finding that lingers, since the last of its loss may still be waiting for a name.
func (d *docket) appendClaimants(claimants []*Finding) []*Finding {
	first := len(claimants)
	enlist := func(findings ...*Finding) {
		for _, f := range findings {
			listed := slices.ContainsFunc(claimants[first:], func(other *Finding) bool { return other.Code == f.Code })
			if len(f.Claims) > 0 && !listed {
				claimants = append(claimants, f)
			}
		}
	}
	enlist(d.found...)
	for _, s := range d.shown {
		enlist(s.finding)
		enlist(s.finding.Symptoms...)
	}
	return claimants
}
