package history

import (
	"slices"
	"time"

	"mqtriage/model"
	"mqtriage/model/text"
)

// Loss is what one queue has dropped in one way since watching began. Package loss keeps it.
type Loss struct {
	model.LossClass
	Certainty   model.Certainty
	Estimate    bool
	First, Last model.Time
	// Victims are the topics that events named most.
	Victims []model.TopicCount
	// Sampled says that the events were scaled from a sample.
	Sampled bool

	// The same loss as events, counters and inference each see it.
	ByEvent, ByCounter, ByInference int64
	// Reading is that of the queue's own counter.
	Reading int64
}

// Count is the best figure: the three overlap, so it is their largest.
func (l *Loss) Count() int64 { return max(l.ByEvent, l.ByCounter, l.ByInference) }

// Amount writes the count with its certainty.
func (l *Loss) Amount() string {
	return text.Amount(l.Count(), l.Estimate, l.Certainty == model.Inferred)
}

// DroppedBefore reports whether the queue's own counter shows a kind of loss at any time.
func (q *Queue) DroppedBefore(kind model.LossKind) bool {
	return slices.ContainsFunc(q.Noted().Losses, func(l Loss) bool { return l.Kind == kind && l.Reading > 0 })
}

// RecentLoss is the queue's latest loss of the given kinds, if it is still going on.
func (q *Queue) RecentLoss(now model.Time, kinds ...model.LossKind) (latest *Loss) {
	losses := q.Noted().Losses
	for i := range losses {
		l := &losses[i]
		recent := l.Last != 0 && now.Sub(l.Last) <= q.Step+10*time.Second
		if recent && slices.Contains(kinds, l.Kind) && (latest == nil || l.Last > latest.Last) {
			latest = l
		}
	}
	return latest
}
