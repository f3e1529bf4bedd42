package watch

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"mqtriage/model"
	"mqtriage/model/diagnose"
	"mqtriage/sources/recording"
)

const (
	// TimelineEntries is how many of a source's changes are kept. Routine ones go first.
	TimelineEntries = 2000
	// EndedFindings is how many findings that are over a report can list, for
	// each source, code and severity: a flood of one kind hides no other.
	EndedFindings = 2000
)

// follower turns one source's samples into history and findings. The same
// samples always give the same result, live or replayed.
type follower struct {
	history  *model.History
	tracker  *diagnose.Tracker
	estate   *model.Estate
	findings []*model.Finding
}

func newFollower(origin recording.Origin) *follower {
	return resumed(model.NewHistory(origin.Name, origin.Kind), diagnose.NewTracker())
}

func resumed(history *model.History, tracker *diagnose.Tracker) *follower {
	f := &follower{history: history, tracker: tracker, estate: history.Estate()}
	f.sortFindings()
	return f
}

func (f *follower) apply(sample *model.Sample) (model.Update, diagnose.Verdicts) {
	update := f.history.Apply(sample)
	f.estate = f.history.Estate()
	verdicts := f.tracker.Judge(f.estate, &update)
	if update.Polled || len(update.Touched) > 0 {
		f.sortFindings()
	}
	return update, verdicts
}

func (f *follower) sortFindings() {
	f.findings = slices.Clone(f.tracker.Active())
	diagnose.Sort(f.findings)
}

type findingKind struct {
	code     string
	severity model.Severity
}

// track is all that is kept of one source.
type track struct {
	Entry
	number  int
	looking atomic.Pointer[model.Focus]
	wake    chan struct{}

	mu       sync.Mutex
	follower *follower
	encoder  recording.Encoder
	// unrecordedSince is when the recorder first had no room, while that lasts.
	unrecordedSince model.Time
	timeline        []model.Change
	// seen is the worst form of every finding so far.
	seen    map[model.FindingKey]*model.Finding
	kept    map[findingKind]int
	omitted int

	tape tape
}

func (t *track) view(f *follower) *SourceView {
	return &SourceView{Estate: f.estate, Simulated: t.Simulated, Insecure: t.Insecure, Findings: f.findings, Timeline: t.timeline}
}

func (t *track) remember(update *model.Update, verdicts *diagnose.Verdicts) {
	t.timeline = append(t.timeline, update.Changes...)
	note := func(findings []*model.Finding, prefix string) {
		for _, f := range diagnose.Group(findings) {
			change := model.Change{At: t.follower.estate.At, Source: f.Source, QueueID: f.QueueID, Queue: f.Queue, Text: prefix + f.Summary, Terms: f.Terms}
			if f.Until == 0 {
				change.Severity = f.Severity
			}
			t.timeline = append(t.timeline, change)
		}
	}
	note(verdicts.Cleared, "cleared: ")
	note(verdicts.Raised, "")
	if excess := len(t.timeline) - TimelineEntries; excess > 0 {
		excess += TimelineEntries / 4
		t.timeline = slices.DeleteFunc(slices.Clone(t.timeline), func(c model.Change) bool {
			if c.Routine && excess > 0 {
				excess--
				return true
			}
			return false
		})[excess:]
	}
	for _, f := range verdicts.Folded {
		if earlier := t.seen[f.Key()]; earlier != nil && earlier.Since == f.Since {
			delete(t.seen, f.Key())
		}
	}
	for _, f := range verdicts.Cleared {
		switch earlier, kind := t.seen[f.Key()], (findingKind{f.Code, f.Severity}); {
		case earlier == nil && t.kept[kind] >= EndedFindings:
			t.omitted++
		case earlier == nil:
			t.kept[kind]++
			t.seen[f.Key()] = f
		case f.Severity >= earlier.Severity:
			t.seen[f.Key()] = f
		}
	}
}

// Seen lists every finding of the run, standing or over, each in its worst
// form. Omitted counts those past EndedFindings.
func (w *Watcher) Seen() (findings []*model.Finding, omitted int) {
	for _, t := range w.tracks {
		t.mu.Lock()
		worst := maps.Clone(t.seen)
		for _, f := range t.follower.findings {
			if earlier := worst[f.Key()]; earlier != nil && earlier.Severity > f.Severity {
				findings = append(findings, earlier)
			}
			worst[f.Key()] = f
		}
		findings, omitted = slices.AppendSeq(findings, maps.Values(worst)), omitted+t.omitted
		t.mu.Unlock()
	}
	diagnose.Sort(findings)
	slices.SortStableFunc(findings, func(a, b *model.Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(min(a.Until, 1), min(b.Until, 1)))
	})
	return findings, omitted
}
