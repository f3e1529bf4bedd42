package model

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// History is all that is remembered of one source. Only one goroutine may use
// it; what it hands out is immutable.
type History struct {
	name, kind string
	at         Time // of the sample being applied
	broker     *Broker
	health     Health
	blindSince Time
	// listed says that a whole listing has been seen: a new name is a new queue.
	listed bool

	queues   []*QueueHistory
	index    map[string]int
	ledger   ledger
	departed []Departure

	evictions Counter
	fanOut    float64
	fanOutAt  Time
	surplus   Point

	// For the sample being applied.
	update Update
	edited map[string]bool
	owned  bool
}

// Update is what one sample changed.
type Update struct {
	Touched []*QueueHistory
	Gone    []string
	Drops   []Drop
	Changes []Change
	// Polled is false for a failure, and for a sample that only carries events.
	Polled bool
}

// Estate is one source at one moment.
type Estate struct {
	Name, Kind string
	At         Time
	Health     Health
	Broker     *Broker
	Queues     []*QueueHistory
	Losses     Losses
	Departed   []Departure
	Evictions  Counter
}

// NewHistory starts the history of a source.
func NewHistory(name, kind string) *History {
	h := &History{name: name, kind: kind, broker: &Broker{}, index: map[string]int{}}
	h.ledger.source = name
	return h
}

// Estate is the present state.
func (h *History) Estate() *Estate {
	return &Estate{h.name, h.kind, h.at, h.health, h.broker, h.queues, h.ledger.losses(h.broker.Feed), h.departed, h.evictions}
}

// Queue finds a queue by its id, or nil.
func (h *History) Queue(id string) *QueueHistory {
	if i, known := h.index[id]; known {
		return h.queues[i]
	}
	return nil
}

// Apply takes in the next sample.
func (h *History) Apply(s *Sample) Update {
	h.at = max(h.at, s.At)
	h.update, h.edited, h.owned = Update{Polled: s.Broker != nil}, nil, false
	h.ledger.begin()
	before := h.broker
	h.applyHealth(s)
	for _, mark := range s.Marks {
		h.ledger.mark(mark, h.at)
	}
	h.applyEvents(s.Events, false)
	if s.Broker != nil {
		h.ledger.read(s.Counters, h.at)
		h.applyEvents(s.Events, true) // after the counters, which bound them
		for i := range s.Queues {
			h.applyRow(&s.Queues[i])
		}
		h.chargeStalledReader(h.removeGone(s), before)
		h.evictions = h.evictions.with(h.at, s.Broker.Evictions, 0, shortSpan)
		h.listed = h.listed || s.Broker.Loading == "" && len(s.Broker.Problems) == 0
		h.blindSince = 0
	}
	if s.Broker != nil || s.Closing {
		h.attribute(s.Closing)
		h.ledger.settle(h.at, h.broker.Feed, s.Closing)
	}
	for i := range s.Queues {
		delete(h.edited, s.Queues[i].ID)
		h.touch(s.Queues[i].ID)
	}
	for _, id := range slices.Sorted(maps.Keys(h.edited)) {
		h.touch(id)
	}
	h.update.Drops = h.ledger.fresh
	return h.update
}

func (h *History) touch(id string) {
	if q := h.Queue(id); q != nil {
		h.update.Touched = append(h.update.Touched, q)
	}
}

func (h *History) own() {
	if !h.owned {
		h.queues, h.owned = slices.Clone(h.queues), true
	}
}

// edit gives a queue for changing, or nil if there is none.
func (h *History) edit(id string) *QueueHistory {
	i, known := h.index[id]
	if !known {
		return nil
	}
	if h.edited == nil {
		h.edited = map[string]bool{}
	}
	if !h.edited[id] {
		h.own()
		h.queues[i], h.edited[id] = h.queues[i].successor(), true
	}
	return h.queues[i]
}

func (h *History) applyEvents(events []Drop, scaled bool) {
	for i := range events {
		e := &events[i]
		if e.Scaled() != scaled {
			continue
		}
		count, q := e.Count, h.edit(e.QueueID)
		if q != nil {
			count = q.witness(&e.DropKey, count, h.at)
		}
		h.ledger.name(e.DropKey, count, h.at, q, e.Aliases...)
	}
}

func (h *History) applyRow(row *Queue) {
	h.own()
	row.ObservedAt = cmp.Or(row.ObservedAt, h.at)
	i, known := h.index[row.ID]
	if !known {
		i, h.index[row.ID] = len(h.queues), len(h.queues)
		h.queues = append(h.queues, &QueueHistory{Source: h.name, FirstSeen: row.ObservedAt})
	}
	before := h.queues[i]
	if known && row.Born != before.Born && before.Born != 0 && row.Born != 0 {
		h.chargeVanished(before)
	}
	q := before.observed(row, known && h.blindSince != 0)
	h.queues[i] = q
	if !known && h.listed && q.Style == Session && len(q.Readers) > 0 {
		q.Readers[0].Joined = h.at
	}
	baseline := !known && !h.listed
	h.readQueueCounters(q, row, baseline)
	switch q.Style {
	case Competing:
		h.chargeImbalance(q, before)
	case Partitioned:
		h.chargeOffsets(q, before, baseline)
	}
	if known {
		h.rememberDeparted(before, q.Topics)
		h.recordMembers(q, before)
	}
}

func (h *History) removeGone(s *Sample) []*QueueHistory {
	gone := map[string]bool{}
	for _, id := range s.Gone {
		gone[id] = true
	}
	if s.Complete && len(s.Queues) < len(h.queues) {
		for _, q := range h.queues {
			gone[q.ID] = true
		}
		for i := range s.Queues {
			delete(gone, s.Queues[i].ID)
		}
	}
	if len(gone) == 0 {
		return nil
	}
	h.own()
	var removed []*QueueHistory
	kept := h.queues[:0]
	for _, q := range h.queues {
		if !gone[q.ID] {
			h.index[q.ID] = len(kept)
			kept = append(kept, q)
			continue
		}
		delete(h.index, q.ID)
		removed = append(removed, q)
		h.update.Gone = append(h.update.Gone, q.ID)
		h.chargeVanished(q)
		h.rememberDeparted(q, nil)
		h.record(q, "is gone")
	}
	clear(h.queues[len(kept):])
	h.queues = kept
	return removed
}

// Checkpoint is a history set aside. It costs a pointer for each queue, plus
// the rows that have changed since.
type Checkpoint struct{ history History }

// Checkpoint sets the present state aside, with the queues that keep accepts.
func (h *History) Checkpoint(keep func(*QueueHistory) bool) *Checkpoint {
	saved := *h
	saved.index, saved.edited, saved.update, saved.ledger = nil, nil, Update{}, h.ledger.fork()
	saved.queues = nil
	for _, q := range h.queues {
		if keep(q) {
			saved.queues = append(saved.queues, q)
		}
	}
	return &Checkpoint{saved}
}

// Resume makes a history that goes on from the checkpoint, apart from any other.
func (c *Checkpoint) Resume() *History {
	h := c.history
	h.ledger, h.departed = h.ledger.fork(), slices.Clip(h.departed)
	detach(&h.evictions.points)
	h.queues, h.index = slices.Clone(h.queues), make(map[string]int, len(h.queues))
	for i, q := range h.queues {
		h.queues[i], h.index[q.ID] = q.detached(), i
	}
	return &h
}

// Restore puts back queues that a checkpoint left out, without their past. Nothing in them counts as news.
func (h *History) Restore(rows []Queue) {
	listed := h.listed
	h.listed = false
	for i := range rows {
		h.applyRow(&rows[i])
	}
	h.listed = listed
}

// Opening is a sample that starts a new history where this one stands, or nil
// if nothing has been read.
func (h *History) Opening() *Sample {
	if h.health.ReadAt == 0 {
		return nil
	}
	s := &Sample{At: h.at, Broker: h.broker}
	for _, q := range h.queues {
		s.Queues = append(s.Queues, q.Row())
	}
	keys := slices.SortedFunc(maps.Keys(h.ledger.readings), func(a, b counterKey) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Fate, b.Fate), cmp.Compare(a.part, b.part))
	})
	for _, key := range keys {
		if !key.named && !key.echo {
			count := LossCount{key.Cause, int64(h.ledger.readings[key].Value)}
			s.Counters = append(s.Counters, LossCounter{LossCount: count, Part: key.part, Unlabelled: h.ledger.account(key.Cause).unlabelled})
		}
	}
	return s
}

// Watched is for how long the source has been read.
func (e *Estate) Watched() time.Duration { return e.Health.ReadAt.Sub(e.Health.FirstReadAt) }
