package history

import (
	"fmt"

	"mqtriage/model"
	"mqtriage/model/filter"
	"mqtriage/model/text"
)

// maxChanges bounds what one sample adds to the timeline.
const maxChanges = 20

// Change is an entry of the timeline.
type Change struct {
	At      model.Time
	Source  string
	QueueID string
	Queue   string
	Text    string
	// Routine entries are the first to go when the timeline is full.
	Routine bool
	// More counts further changes of the same poll that are not listed.
	More  int
	Terms filter.Terms
}

// Record adds to the timeline of the sample being applied. The queue may be nil.
func (h *History) Record(q *Queue, words string) {
	changes := h.update.Changes
	if len(changes) >= maxChanges {
		changes[len(changes)-1].More++
		return
	}
	change := Change{At: h.at, Source: h.name, Text: words}
	if q != nil {
		change.QueueID, change.Queue, change.Routine, change.Terms = q.ID, q.Name, true, q.Terms()
	}
	h.update.Changes = append(changes, change)
}

func (h *History) recordMembers(q, before *Queue) {
	if was, is := before.OfflineSince() != 0, q.OfflineSince() != 0; is && !was {
		h.Record(q, "went offline")
	} else if was && !is {
		h.Record(q, "reconnected")
	}
	if q.Rebalanced == q.ObservedAt && q.Members {
		if joined := consumersNotIn(q, before); len(joined) > 0 {
			h.Record(q, text.Names(joined)+" joined")
		}
		if left := consumersNotIn(before, q); len(left) > 0 {
			h.Record(q, text.Names(left)+" left")
		}
	}
	find := PartitionFinder(before.Partitions)
	var moved []*Partition
	for i := range q.Partitions {
		if was := find(i, &q.Partitions[i].PartitionInfo); was != nil && was.Owner != q.Partitions[i].Owner &&
			q.Partitions[i].End.Known() {
			moved = append(moved, &q.Partitions[i])
		}
	}
	if len(moved) > 0 {
		h.Record(q, fmt.Sprintf("queues %s changed owner", q.PartitionNames(moved)))
	}
}

func consumersNotIn(q, other *Queue) []string {
	var ids []string
	find := consumerFinder(other.Consumers)
	for i := range q.Consumers {
		if find(i, q.Consumers[i].Key) == nil {
			ids = append(ids, q.Consumers[i].ID)
		}
	}
	return ids
}
