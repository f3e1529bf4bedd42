package model

import (
	"math"
	"slices"
	"time"
)

// rateExpiry is how long a rate is shown after its counters were last read.
const rateExpiry = 45 * time.Second

// QueueHistory is a queue now, with its past. It never changes once published:
// each observation makes a new one that shares the old one's points.
type QueueHistory struct {
	// Queue is the latest row. Its Consumers and Partitions are in Readers and Parts.
	Queue
	Source    string
	FirstSeen Time
	// DetailedAt and MembersAt are when more than the depth, and the consumers, were last read.
	DetailedAt, MembersAt Time
	// Spacing is the time between the last two observations.
	Spacing time.Duration
	// ChangedAt is when the broker last rewrote the row.
	ChangedAt Time
	// Rebalanced is when a consumer last came or went; Deserted when the last one left.
	Rebalanced, Deserted Time

	Depths    Gauge
	Ins, Outs Counter
	// Flow is the rates to show, per second.
	Flow struct{ In, Out Num }

	Readers []Reader
	Parts   []Part
	Notes   *QueueNotes

	topicTerms string
}

// QueueNotes is the history that only some queues have.
type QueueNotes struct {
	Redeliveries Counter
	Losses       []QueueLoss
	Fill         []TopicCount
	FillAt       Time
	Reconnects   []Reconnect
	Unreadable   []Shard
	// Rewound is how far the offsets last went back, and when.
	Rewound Point

	balance balance
	jump    jump
}

// Reconnect is a session's connection being replaced by another.
type Reconnect struct {
	At      Time
	Address string
}

var noNotes QueueNotes

// Noted gives the queue's notes, which may be empty, for reading.
func (q *QueueHistory) Noted() *QueueNotes {
	if q.Notes == nil {
		return &noNotes
	}
	return q.Notes
}

// note gives the notes for writing. Only a history not yet published may call it.
func (q *QueueHistory) note() *QueueNotes {
	if q.Notes == nil {
		q.Notes = &QueueNotes{}
	}
	return q.Notes
}

// successor is a copy that may be changed.
func (q *QueueHistory) successor() *QueueHistory {
	next := *q
	if q.Notes != nil {
		notes := *q.Notes
		notes.Losses = slices.Clone(notes.Losses)
		next.Notes = &notes
	}
	return &next
}

// Window is the period over which the queue's rates are taken.
func (q *QueueInfo) Window() time.Duration {
	if q.Style == Partitioned {
		return 20 * time.Second
	}
	return max(15*time.Second, q.Step)
}

// observed is the history after one more row. After a blind period the depth
// is unknown for that time.
func (q *QueueHistory) observed(row *Queue, afterGap bool) *QueueHistory {
	next, at := q.successor(), row.ObservedAt
	if afterGap || !row.Depth.Known() {
		next.Depths = next.Depths.withGap(q.ObservedAt + 1)
	}
	next.Depths = next.Depths.with(at, row.Depth, Span)
	if next.ObservedAt = at; q.ObservedAt != 0 {
		next.Spacing = at.Sub(q.ObservedAt)
	}
	if row.Brief && q.DetailedAt != 0 {
		next.Depth, next.Held, next.Down, next.Brief = row.Depth, row.Held, row.Down, true
		if next.expireRates(); row.Members && !slices.EqualFunc(q.Readers, row.Consumers, func(r Reader, c Consumer) bool { return r.Key == c.Key }) {
			next.Attached = row.Attached
			next.observeReaders(row.Consumers, q.MembersAt == 0)
		}
		return next
	}
	if row.QueueInfo != q.QueueInfo || !slices.Equal(row.Topics, q.Topics) {
		next.QueueInfo, next.Topics = row.QueueInfo, row.Topics
		next.topicTerms = joinTerms(append([]string{row.Name, row.Scope}, row.Topics...)...)
	}
	if next.QueueFigures = row.QueueFigures; row.Brief {
		next.Attached = row.Attached.Else(q.Attached)
	}
	if row.Revision != q.Revision || !row.Revision.Known() {
		next.ChangedAt = at
	}
	if !row.Brief {
		next.DetailedAt = at
	}
	if row.Epoch != q.Epoch || row.Born != q.Born || row.Partial != q.Partial {
		next.Ins, next.Outs = Counter{}, Counter{}
	}
	if row.Members {
		next.observeReaders(row.Consumers, q.MembersAt == 0)
	} else if row.Attached.Known() && int(row.Attached.Float()) != len(q.Readers) {
		next.Readers = nil // known to be out of date
	}
	if len(row.Partitions) > 0 || len(q.Parts) > 0 {
		next.observeParts(row.Partitions)
	} else {
		next.observeCounters(q)
	}
	if row.Partial { // the rates of a part would pass for the whole's
		next.Flow.In, next.Flow.Out = Num{}, Num{}
	}
	next.observeExtra(row.Extra)
	next.shareLoad()
	return next
}

func (q *QueueHistory) observeCounters(before *QueueHistory) {
	at, in, out := q.ObservedAt, q.In, q.Out
	if q.Style == Pool {
		in, out = q.poolCounts(before)
	}
	q.Ins, q.Outs = q.Ins.with(at, in, q.Step, Span), q.Outs.with(at, out, q.Step, Span)
	q.Flow.In = q.InRate.Else(Of(q.Ins.Rate(q.Window())))
	q.Flow.Out = q.OutRate.Else(Of(q.Outs.Rate(q.Window())))
	switch {
	case q.Style == Pool:
		var offered, done float64
		for i := range q.Readers {
			offered += q.Readers[i].OfferedRate.Float()
			done += q.Readers[i].Load.Float()
		}
		q.Flow.In, q.Flow.Out = Of(offered), Of(done)
	case !out.Known():
		q.Flow.Out = Num{}
	}
	if !in.Known() {
		q.Flow.In = Num{}
	}
	if q.Style == Competing && (q.Notes != nil || q.In.Float() > 0 || q.Depth.Float() > 0 || q.Delivered.Float() > 0) {
		notes := q.note()
		notes.Redeliveries = notes.Redeliveries.with(at, q.Redelivered, q.Step, shortSpan)
	}
}

// poolCounts adds the members' progress to the pool's counts, so that a member
// coming or going is not mistaken for traffic.
func (q *QueueHistory) poolCounts(before *QueueHistory) (in, out Num) {
	offered, done := Of(q.Ins.Last()).Or(0), Of(q.Outs.Last()).Or(0)
	find := readerFinder(before.Readers)
	for i := range q.Readers {
		if now, was := &q.Readers[i], find(i, q.Readers[i].Key); was != nil && was.Epoch == now.Epoch {
			offered += max(0, Of(now.Offered.Float()-was.Offered.Float()).Or(0))
			done += max(0, Of(now.Done.Float()-was.Done.Float()).Or(0))
		}
	}
	return Of(offered), Of(done)
}

func (q *QueueHistory) observeExtra(extra *Extra) {
	if q.Notes != nil {
		q.Notes.Unreadable = nil
	}
	if extra == nil {
		return
	}
	if len(extra.Unreadable) > 0 {
		q.note().Unreadable = extra.Unreadable
	}
	if len(extra.Fill) > 0 {
		q.note().Fill, q.Notes.FillAt = extra.Fill, q.ObservedAt
	}
	if len(extra.PastDepth) > 0 {
		q.Depths.points = q.Depths.points.after(extra.PastDepth)
		q.Ins, q.Outs = q.Ins.backfilled(extra.PastIn), q.Outs.backfilled(extra.PastOut)
	}
}

// expireRates forgets what only a closer look could keep true.
func (q *QueueHistory) expireRates() {
	if q.ObservedAt.Sub(q.DetailedAt) > rateExpiry {
		q.Flow.In, q.Flow.Out = Num{}, Num{}
	}
}

// Growth is the change in depth per second, or NaN.
func (q *QueueHistory) Growth() float64 {
	if net := q.Flow.In.Float() - q.Flow.Out.Float(); !math.IsNaN(net) && q.Flow.In.Float()+q.Flow.Out.Float() > 0 {
		return net
	}
	from := max(q.ObservedAt.Add(-2*q.Window()), q.Depths.Since())
	if q.ObservedAt.Sub(from) < max(q.Step, time.Second) {
		return math.NaN()
	}
	return (q.Depth.Float() - q.Depths.At(from)) / q.ObservedAt.Sub(from).Seconds()
}

// detached is a copy whose series can grow apart from the original's.
func (q *QueueHistory) detached() *QueueHistory {
	next := q.successor()
	detach(&next.Depths.points, &next.Ins.points, &next.Outs.points)
	if notes := next.Notes; notes != nil {
		detach(&notes.Redeliveries.points)
	}
	next.Readers, next.Parts = slices.Clone(q.Readers), slices.Clone(q.Parts)
	for i := range next.Readers {
		r := &next.Readers[i]
		detach(&r.Offers.points, &r.Dones.points, &r.Loads.points)
	}
	for i := range next.Parts {
		detach(&next.Parts[i].Ends.points, &next.Parts[i].Commits.points)
	}
	return next
}

// Row gives the queue back as a row of a sample.
func (q *QueueHistory) Row() Queue {
	row := q.Queue
	row.Members = q.MembersAt != 0
	for i := range q.Readers {
		row.Consumers = append(row.Consumers, q.Readers[i].Consumer)
	}
	for i := range q.Parts {
		row.Partitions = append(row.Partitions, q.Parts[i].Partition)
	}
	for _, loss := range q.Noted().Losses {
		if loss.reading > 0 {
			if row.Extra == nil {
				row.Extra = &Extra{}
			}
			row.Extra.Losses = append(row.Extra.Losses, LossCount{loss.Cause, loss.reading})
		}
	}
	return row
}
