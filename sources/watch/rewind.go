package watch

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"sync"
	"time"

	"mqtriage/model"
	"mqtriage/model/diagnose"
	"mqtriage/sources/recording"
)

const (
	// Above heavyRows a mark keeps only the queues with findings as they are, and
	// packs the rest without their past: whole, it could weigh as much as the estate.
	heavyRows = 12_000
	// heavyPeriod is the time between two such marks.
	heavyPeriod = 4 * time.Minute
	// markedRows bounds the rows that all of a source's marks hold together.
	markedRows = 60_000
)

// tape is a source's past: its samples, encoded, and marks to replay them from.
type tape struct {
	mu     sync.Mutex
	blocks []recording.Block
	// first is the number of blocks dropped from the front.
	first int
	marks []mark

	seeking sync.Mutex
	cursor  *cursor
}

// mark is the state just before a key block.
type mark struct {
	block   int
	at      model.Time
	history *model.Checkpoint
	tracker *diagnose.Tracker
	rows    int
	packed  []recording.Block
}

type cursor struct {
	*follower
	decoder recording.Decoder
	next    int
}

func (t *tape) add(block recording.Block, before *follower, forget bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if block.Key && (len(t.marks) == 0 || t.marks[len(t.marks)-1].packed == nil || block.At.Sub(t.marks[len(t.marks)-1].at) >= heavyPeriod) {
		t.marks = append(t.marks, newMark(before, t.first+len(t.blocks), block.At))
		t.thin(block.At, forget)
	}
	t.blocks = append(t.blocks, block)
}

func weight(q *model.QueueHistory) int { return 1 + len(q.Readers) + len(q.Parts)/2 }

func newMark(f *follower, block int, at model.Time) mark {
	m, all := mark{block: block, at: at, tracker: f.tracker.Fork()}, 0
	for _, q := range f.estate.Queues {
		all += weight(q)
	}
	var rest []model.Queue
	pack := func() {
		m.packed, rest = append(m.packed, new(recording.Encoder).Encode(&model.Sample{At: at, Queues: rest})), rest[:0]
	}
	m.history = f.history.Checkpoint(func(q *model.QueueHistory) bool {
		if all <= heavyRows || f.tracker.Concerns(q.ID) && m.rows < heavyRows {
			m.rows += weight(q)
			return true
		}
		if rest = append(rest, q.Row()); len(rest) == 2000 {
			pack()
		}
		return false
	})
	if len(rest) > 0 {
		pack()
	}
	return m
}

func (m *mark) resume() *model.History {
	history := m.history.Resume()
	for _, block := range m.packed {
		if sample, err := new(recording.Decoder).Decode(block); err == nil {
			history.Restore(sample.Queues)
		}
	}
	return history
}

// thin forgets what is older than the history, and spaces out the marks of a long recording.
func (t *tape) thin(now model.Time, forget bool) {
	for forget && len(t.marks) > 1 && now.Sub(t.marks[1].at) >= model.Span {
		t.marks = slices.Delete(t.marks, 0, 1)
		t.blocks, t.first = slices.Clone(t.blocks[t.marks[0].block-t.first:]), t.marks[0].block
	}
	rows, closest := 0, 0
	for i, m := range t.marks {
		rows += m.rows + 500 // the drop log and its totals
		if i > 0 && i < len(t.marks)-1 && (closest == 0 || t.marks[i+1].at-t.marks[i-1].at < t.marks[closest+1].at-t.marks[closest-1].at) {
			closest = i
		}
	}
	if rows > markedRows && closest > 0 {
		t.marks = slices.Delete(t.marks, closest, closest+1)
	}
}

// at replays up to a moment: onward from the last one asked for, or else from a mark.
func (t *tape) at(moment model.Time) *follower {
	t.seeking.Lock()
	defer t.seeking.Unlock()
	t.mu.Lock()
	blocks, first, marks := t.blocks, t.first, slices.Clone(t.marks)
	t.mu.Unlock()
	if len(marks) == 0 {
		return nil
	}
	end := first + sort.Search(len(blocks), func(i int) bool { return blocks[i].At > moment })
	i := max(0, sort.Search(len(marks), func(i int) bool { return marks[i].block > end })-1)
	c := t.cursor
	if c == nil || c.next > end || c.next < marks[i].block {
		c = &cursor{follower: resumed(marks[i].resume(), marks[i].tracker.Fork()), next: marks[i].block}
	}
	for t.cursor = c; c.next < end; c.next++ {
		if sample, err := c.decoder.Decode(blocks[c.next-first]); err == nil {
			c.apply(sample)
		}
	}
	return &follower{estate: c.estate, findings: c.findings}
}

// Earliest is the first moment that At can show, or 0.
func (w *Watcher) Earliest() (earliest model.Time) {
	for _, t := range w.tracks {
		t.tape.mu.Lock()
		if len(t.tape.blocks) > 0 && (earliest == 0 || t.tape.blocks[0].At < earliest) {
			earliest = t.tape.blocks[0].At
		}
		t.tape.mu.Unlock()
	}
	return earliest
}

// At is the state at a moment of the past. Its timeline is the whole one.
func (w *Watcher) At(moment model.Time) *Snapshot {
	past := *w.Snapshot()
	past.At, past.Sources = moment, slices.Clone(past.Sources)
	w.each(func(t *track) {
		if then := t.tape.at(moment); then != nil {
			view := *past.Sources[t.number]
			view.Estate, view.Findings = then.estate, then.findings
			past.Sources[t.number] = &view
		}
	})
	return &past
}

// Release frees what At keeps to make the next step quick.
func (w *Watcher) Release() {
	for _, t := range w.tracks {
		t.tape.seeking.Lock()
		t.tape.cursor = nil
		t.tape.seeking.Unlock()
	}
}

// Header describes the sources, for a recording.
func Header(entries []Entry) (header recording.Header) {
	for _, entry := range entries {
		header.Sources = append(header.Sources, entry.Origin)
	}
	return header
}

// Save writes the history in memory as a new recording.
func (w *Watcher) Save(path string) error {
	var entries []Entry
	var blocks []recording.Block
	for _, t := range w.tracks {
		entries = append(entries, t.Entry)
		t.tape.mu.Lock()
		if len(t.tape.marks) > 0 {
			if opening := t.tape.marks[0].resume().Opening(); opening != nil {
				blocks = append(blocks, new(recording.Encoder).Encode(opening))
				blocks[len(blocks)-1].Source = t.number
			}
		}
		blocks = append(blocks, t.tape.blocks...)
		t.tape.mu.Unlock()
	}
	slices.SortStableFunc(blocks, func(a, b recording.Block) int { return cmp.Compare(a.At, b.At) })
	file, err := recording.Create(path, Header(entries))
	if err != nil {
		return err
	}
	for i := 0; i < len(blocks) && err == nil; i++ {
		_, err = file.Write(recording.Frame(blocks[i]))
	}
	return errors.Join(err, file.Close())
}
