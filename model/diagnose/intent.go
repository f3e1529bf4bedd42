package diagnose

import (
	"cmp"
	"slices"
	"time"

	"mqtriage/model/filter"
	"mqtriage/model/history"
)

// What the user has said is meant.

// Selector picks queues by * globs. An empty part picks all.
type Selector struct{ Source, Queue string }

// Picks takes a queue's name with its scope, or without.
func (s Selector) Picks(source, name, own string) bool {
	queueFits := s.Queue == "" || filter.Glob(s.Queue, name) || own != "" && filter.Glob(s.Queue, own)
	return queueFits && (s.Source == "" || filter.Glob(s.Source, source))
}

// Ignore mutes the findings that match every field it sets.
type Ignore struct {
	Code string
	Selector
}

// Mutes reports whether the entry covers a finding.
func (i Ignore) Mutes(f *Finding) bool {
	return (i.Code == "" || i.Code == f.Code) && i.Picks(f.Source, cmp.Or(f.Queue, f.About), f.own)
}

// Expect says what is normal for some queues, and leaves the rest watched.
type Expect struct {
	Selector
	// AckWithin is how long their consumers may hold a message.
	AckWithin time.Duration
	// Parked queues have no consumer, so only a rise in arrivals counts.
	Parked bool
	// Lossy queues drop messages by design.
	Lossy bool
}

// Expectations is all that the user has said is normal.
type Expectations []Expect

// Of merges those that pick a queue.
func (all Expectations) Of(source, name, own string) (merged Expect) {
	for _, e := range all {
		if e.Picks(source, name, own) {
			merged.AckWithin = max(merged.AckWithin, e.AckWithin)
			merged.Parked, merged.Lossy = merged.Parked || e.Parked, merged.Lossy || e.Lossy
		}
	}
	return merged
}

// temper makes loss that is expected only worth knowing.
func (t *Tracker) temper(f *Finding, e *history.Estate) *Finding {
	if len(t.expectations) == 0 || f.QueueID == "" {
		return f
	}
	aboutLoss := slices.Contains([]string{QueueOverflow, MessagesExpired, QoS0NotStored, BacklogLost, OfflineSession},
		f.Code)
	if aboutLoss && t.expectations.Of(e.Name, f.Queue, f.own).Lossy {
		f.Severity = Info
	}
	return f
}
