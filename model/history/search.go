package history

import (
	"strings"
	"sync"

	"mqtriage/model/filter"
)

// mostTermConsumers bounds how many of a queue's consumers its findings and drops can be found by.
const mostTermConsumers = 64

// Terms are those of the queue and its consumers.
func (q *Queue) Terms() filter.Terms { return q.TermsOf("") }

// TermsOf is Terms with only the consumers that have an id, if one is given.
func (q *Queue) TermsOf(id string) filter.Terms {
	var clients []string
	for i := range q.Consumers[:min(len(q.Consumers), mostTermConsumers)] {
		if c := &q.Consumers[i]; id == "" || id == c.ID {
			clients = append(clients, c.Terms)
		}
	}
	return filter.Terms{Topics: q.TopicTerms, Clients: filter.Join(clients...)}
}

// Passes reports whether the queue matches a filter, or has a consumer that does.
func (q *Queue) Passes(f *filter.Filter) bool {
	for i := range q.Consumers {
		if f.Passes(filter.Terms{Topics: q.TopicTerms, Clients: q.Consumers[i].Terms}) {
			return true
		}
	}
	return len(q.Consumers) == 0 && f.Passes(filter.Terms{Topics: q.TopicTerms})
}

// ConsumersPassing lists the consumers that match a filter's client and words.
func (q *Queue) ConsumersPassing(f filter.Filter) []*Consumer {
	f.Topic = filter.Pattern{}
	return q.ConsumersWhere(func(c *Consumer) bool {
		return f.Passes(filter.Terms{Topics: q.TopicTerms, Clients: c.Terms})
	})
}

// Index holds the terms of many queues side by side, so that a filter
// runs over them between two key presses. Reading each queue's own would spend
// that time waiting for memory.
type Index struct {
	queues []*Queue
	// For each queue: its topic terms, and then those of its one consumer.
	text string
	ends []int32
	// crowded marks the queues with several consumers, which are asked one by one.
	crowded []bool
}

// NewIndex indexes queues in their order.
func NewIndex(queues []*Queue) *Index {
	index := &Index{queues: queues, ends: make([]int32, 1, 2*len(queues)+1), crowded: make([]bool, len(queues))}
	var text strings.Builder
	size := 0
	for _, q := range queues {
		size += len(q.TopicTerms)
		if len(q.Consumers) == 1 {
			size += len(q.Consumers[0].Terms)
		}
	}
	text.Grow(size)
	for i, q := range queues {
		text.WriteString(q.TopicTerms)
		index.ends = append(index.ends, int32(text.Len()))
		index.crowded[i] = len(q.Consumers) > 1
		if len(q.Consumers) == 1 {
			text.WriteString(q.Consumers[0].Terms)
		}
		index.ends = append(index.ends, int32(text.Len()))
	}
	index.text = text.String()
	return index
}

// Select lists the queues that pass a filter, as Queue.Passes would.
func (x *Index) Select(f *filter.Filter) []*Queue {
	var first []*Queue
	var aside sync.WaitGroup
	half := len(x.queues) / 2
	aside.Go(func() { first = x.selectAmong(f, 0, half) })
	second := x.selectAmong(f, half, len(x.queues))
	aside.Wait()
	return append(first, second...)
}

func (x *Index) selectAmong(f *filter.Filter, from, to int) (passed []*Queue) {
	for i := from; i < to; i++ {
		q := x.queues[i]
		terms := filter.Terms{Topics: x.text[x.ends[2*i]:x.ends[2*i+1]], Clients: x.text[x.ends[2*i+1]:x.ends[2*i+2]]}
		if x.crowded[i] && q.Passes(f) || !x.crowded[i] && f.Passes(terms) {
			if passed == nil {
				passed = make([]*Queue, 0, len(x.queues)-i)
			}
			passed = append(passed, q)
		}
	}
	return passed
}
