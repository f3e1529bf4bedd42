package model

import (
	"cmp"
	"slices"
)

const maxVictims = 8

// QueueLoss is what one queue has dropped for one cause since watching began.
type QueueLoss struct {
	Cause
	Certainty   Certainty
	Estimate    bool
	First, Last Time
	// Victims are the topics that events named most.
	Victims []TopicCount
	// Sampled says that the events were scaled from a sample.
	Sampled bool

	// The same loss as events, counters and inference each see it.
	byEvent, byCounter, byInference int64
	reading                         int64 // of the queue's own counter
}

// Count is the best figure: the witnesses overlap, so it is their largest.
func (l *QueueLoss) Count() int64 { return max(l.byEvent, l.byCounter, l.byInference) }

// Amount writes the count with its certainty.
func (l *QueueLoss) Amount() string {
	if l.Certainty != Inferred && !l.Estimate {
		return Count(float64(l.Count()))
	}
	return (&Drop{DropKey: DropKey{Certainty: Inferred, Estimate: l.Estimate}, Count: l.Count()}).Amount()
}

// DroppedBefore reports whether the queue's own counter shows a kind of loss at any time.
func (q *QueueHistory) DroppedBefore(kind LossKind) bool {
	return slices.ContainsFunc(q.Noted().Losses, func(l QueueLoss) bool { return l.Kind == kind && l.reading > 0 })
}

func (q *QueueHistory) loss(cause Cause) *QueueLoss {
	notes := q.note()
	for i := range notes.Losses {
		if notes.Losses[i].Cause == cause {
			return &notes.Losses[i]
		}
	}
	notes.Losses = append(notes.Losses, QueueLoss{Cause: cause})
	return &notes.Losses[len(notes.Losses)-1]
}

// witness adds one account of a loss, and returns the part of it that no other
// witness has already given.
func (q *QueueHistory) witness(key *DropKey, count int64, at Time) int64 {
	if count <= 0 {
		return 0
	}
	loss := q.loss(key.Cause)
	before := loss.Count()
	switch {
	case key.Certainty == Event || key.Scaled():
		loss.byEvent += count
		loss.Sampled = loss.Sampled || key.Scaled()
		loss.addVictim(key, count)
	case key.Certainty == Counted:
		loss.byCounter += count
	default:
		loss.byInference += count
	}
	loss.Certainty, loss.Estimate = Counted, loss.Sampled && loss.byEvent > loss.byCounter
	if loss.byInference > max(loss.byEvent, loss.byCounter) {
		loss.Certainty, loss.Estimate = Inferred, key.Estimate
	}
	loss.First, loss.Last = cmp.Or(loss.First, at), at
	return loss.Count() - before
}

func (l *QueueLoss) addVictim(key *DropKey, count int64) {
	i := slices.IndexFunc(l.Victims, func(v TopicCount) bool { return v.Topic == key.Topic })
	if key.Topic == "" || i < 0 && len(l.Victims) >= maxVictims {
		return
	}
	l.Victims = slices.Clone(l.Victims)
	if i < 0 {
		i, l.Victims = len(l.Victims), append(l.Victims, TopicCount{Topic: key.Topic, Publisher: key.Publisher})
	}
	l.Victims[i].Count += count
	slices.SortStableFunc(l.Victims, func(a, b TopicCount) int { return cmp.Compare(b.Count, a.Count) })
}

// dropKey describes a loss on this queue.
func (q *QueueHistory) dropKey(cause Cause, certainty Certainty) DropKey {
	key := DropKey{Cause: cause, Certainty: certainty, QueueID: q.ID, Queue: q.Name}
	switch q.Style {
	case Session:
		key.Client = q.Own
	case Partitioned:
		key.Topic = q.Own
	}
	return key
}

// charge logs a loss on a queue that is not yet published.
func (h *History) charge(q *QueueHistory, key DropKey, count int64) {
	h.ledger.name(key, q.witness(&key, count, h.at), h.at, q)
	if a := h.ledger.account(key.Cause); a != nil && key.Certainty == Counted && count > 0 {
		// A row that was stale when watching began goes on to show drops from before that.
		loss := q.loss(key.Cause)
		if loss.byCounter = min(loss.byCounter, a.counted); loss.Count() == 0 {
			loss.First, loss.Last = 0, 0
		}
	}
}

// readQueueCounters charges what the queue's own counters show. Those of a
// queue that was there before watching began start from their first reading.
func (h *History) readQueueCounters(q *QueueHistory, row *Queue, baseline bool) {
	if row.Brief {
		return
	}
	var counts []LossCount
	if row.Extra != nil {
		counts = row.Extra.Losses
	}
	for i := range q.Noted().Losses {
		if loss := &q.Notes.Losses[i]; !slices.ContainsFunc(counts, func(c LossCount) bool { return c.Cause == loss.Cause }) {
			loss.reading = 0
		}
	}
	for _, count := range counts {
		loss := q.loss(count.Cause)
		// Events for what the last reading showed have come by now, or never will.
		loss.byEvent = max(loss.byEvent, loss.byCounter)
		rise := count.Total - loss.reading
		if rise < 0 {
			rise = count.Total
		}
		loss.reading = count.Total
		if !baseline {
			h.charge(q, q.dropKey(count.Cause, Counted), rise)
		}
	}
}

// attribute gives unlabelled counts to a queue when only one could have lost them.
func (h *History) attribute(closing bool) {
	by := h.at.Add(-gaugeWait)
	if closing {
		by = h.at
	}
	for i := range h.ledger.accounts {
		a := &h.ledger.accounts[i]
		if due := a.due(by); a.unlabelled && due > 0 {
			if sole := h.soleSuspect(a.Cause); sole != nil {
				q := h.edit(sole.ID)
				key := q.dropKey(a.Cause, Counted)
				q.witness(&key, due, h.at)
				h.ledger.name(key, due, h.at, q)
			}
		}
	}
}

func (h *History) soleSuspect(cause Cause) *QueueHistory {
	var sole *QueueHistory
	for _, q := range h.queues {
		if q.couldLose(cause) {
			if sole != nil {
				return nil
			}
			sole = q
		}
	}
	return sole
}
