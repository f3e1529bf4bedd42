package loss

import (
	"cmp"
	"slices"

	"mqtriage/model"
	"mqtriage/model/history"
)

// Loss on one queue.

const mostVictims = 8

func lossOf(q *history.Queue, class model.LossClass) *history.Loss {
	notes := q.Note()
	i := slices.IndexFunc(notes.Losses, func(l history.Loss) bool { return l.LossClass == class })
	if i < 0 {
		i, notes.Losses = len(notes.Losses), append(notes.Losses, history.Loss{LossClass: class})
	}
	return &notes.Losses[i]
}

// addToQueue adds one view of a loss, and returns the part of it that no other view has already given.
func addToQueue(q *history.Queue, key *model.DropKey, count int64, at model.Time) int64 {
	if count <= 0 {
		return 0
	}
	loss := lossOf(q, key.LossClass)
	before := loss.Count()
	switch {
	case key.Certainty == model.Event || key.Scaled():
		loss.ByEvent += count
		loss.Sampled = loss.Sampled || key.Scaled()
		addVictim(loss, key, count)
	case key.Certainty == model.Counted:
		loss.ByCounter += count
	default:
		loss.ByInference += count
	}
	loss.Certainty, loss.Estimate = model.Counted, loss.Sampled && loss.ByEvent > loss.ByCounter
	if loss.ByInference > max(loss.ByEvent, loss.ByCounter) {
		loss.Certainty, loss.Estimate = model.Inferred, key.Estimate
	}
	loss.First, loss.Last = cmp.Or(loss.First, at), at
	return loss.Count() - before
}

func addVictim(loss *history.Loss, key *model.DropKey, count int64) {
	i := slices.IndexFunc(loss.Victims, func(v model.TopicCount) bool { return v.Topic == key.Topic })
	if key.Topic == "" || i < 0 && len(loss.Victims) >= mostVictims {
		return
	}
	victims := slices.Clone(loss.Victims)
	if i < 0 {
		i, victims = len(victims), append(victims, model.TopicCount{Topic: key.Topic, Publisher: key.Publisher})
	}
	victims[i].Count += count
	slices.SortStableFunc(victims, func(a, b model.TopicCount) int { return cmp.Compare(b.Count, a.Count) })
	loss.Victims = victims
}

func classOf(kind model.LossKind, reason string, fate model.Fate) model.LossClass {
	return model.LossClass{Kind: kind, Reason: reason, Fate: fate}
}

// dropKey describes a loss on a queue.
func dropKey(q *history.Queue, class model.LossClass, certainty model.Certainty) model.DropKey {
	key := model.DropKey{LossClass: class, Certainty: certainty, QueueID: q.ID, Queue: q.Name}
	switch q.Style {
	case model.Session:
		key.Client = q.Own
	case model.Partitioned:
		key.Topic = q.Own
	}
	return key
}

// charge logs a loss on a queue that is being edited.
func (l *Ledger) charge(q *history.Queue, key model.DropKey, count int64) {
	l.name(key, addToQueue(q, &key, count, l.at), l.at, q)
	a := l.account(key.LossClass)
	if a == nil || key.Certainty != model.Counted || count <= 0 {
		return
	}
	// A row that was stale when watching began goes on to show drops from before that.
	loss := lossOf(q, key.LossClass)
	loss.ByCounter = min(loss.ByCounter, a.counted)
	if loss.Count() == 0 {
		loss.First, loss.Last = 0, 0
	}
}

// readQueueCounters charges what the queue's own counters show. Those of a
// queue that was there before watching began start from their first reading.
func (l *Ledger) readQueueCounters(q *history.Queue, row *model.Queue, baseline bool) {
	if row.Brief {
		return
	}
	var counts []model.LossCount
	if row.Extra != nil {
		counts = row.Extra.Losses
	}
	for i := range q.Noted().Losses {
		loss := &q.Notes.Losses[i]
		if !slices.ContainsFunc(counts, func(c model.LossCount) bool { return c.LossClass == loss.LossClass }) {
			loss.Reading = 0
		}
	}
	for _, count := range counts {
		loss := lossOf(q, count.LossClass)
		// Events for what the last reading showed have come by now, or never will.
		loss.ByEvent = max(loss.ByEvent, loss.ByCounter)
		rise := count.Total - loss.Reading
		if rise < 0 {
			rise = count.Total
		}
		loss.Reading = count.Total
		if !baseline {
			l.charge(q, dropKey(q, count.LossClass, model.Counted), rise)
		}
	}
}
