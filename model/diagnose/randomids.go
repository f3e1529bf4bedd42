package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"mqtriage/model"
	"mqtriage/model/filter"
	"mqtriage/model/history"
)

// RandomClientIDs is the code for a program that abandons a session at each reconnect.
const RandomClientIDs = "random-client-ids"

var randomClientIDs = rule{code: RandomClientIDs, ofEstate: abandonedSessions, explains: []link{
	{reach: itsQueues, symptoms: []string{OfflineSession}, folds: true},
}}

// Trail is the sessions that one program has left behind, oldest first.
type Trail struct {
	soleCause
	// Pattern is their ids, with * for the part that is made up.
	Pattern, User, Address string
	Topics, IDs, Queues    []string
	Held                   float64
	removal                Action
}

func abandonedSessions(s survey) (found []*Finding) {
	for _, trail := range s.trails {
		f := newFinding(Warning, trail, do(FixClientID), trail.removal)
		f.About = trail.Pattern + " " + trail.User + " " + strings.Join(trail.Topics, "\x00")
		f.Clients, f.Queues = trail.IDs, trail.Queues
		f.Terms = filter.NewTerms(trail.Topics, append([]string{trail.User, trail.Address}, trail.IDs...))
		found = append(found, f)
	}
	return found
}

// trailScan runs findTrails only where its answer can have changed: the larger the estate, the less often.
type trailScan struct {
	found []Trail
	at    model.Time
	// outdated says that a session has left, returned or ended since.
	outdated bool
}

func (t *trailScan) refresh(e *history.Estate, update *history.Update) {
	t.outdated = t.outdated || len(update.Gone) > 0 || slices.ContainsFunc(update.Steps, func(step history.Step) bool {
		away := step.After.OfflineSince()
		return away != step.Before.OfflineSince() || away != 0 && step.After.TopicTerms != step.Before.TopicTerms
	})
	due := e.At.Sub(t.at) >= min(slowestTrailScan, time.Duration(len(e.Queues))*time.Millisecond)
	if due && (t.outdated || len(t.found) > 0) {
		*t = trailScan{found: findTrails(e, nil), at: e.At}
	}
}

// findTrails compares every session with the others.
func findTrails(e *history.Estate, t *trial) (trails []Trail) {
	type program struct{ user, topics, stem string }
	opened := map[program][]*history.Queue{}
	for _, q := range e.Queues {
		if q.OfflineSince() == 0 {
			continue
		}
		stem, generated := splitGeneratedID(q.Own)
		neverResumed := q.Consumers[0].Connected.Sub(q.Born) <= time.Second
		if t.need("the session was never resumed", neverResumed) && t.need("its id looks made up", generated) {
			key := program{q.Consumers[0].User, strings.Join(q.Topics, "\x00"), stem}
			opened[key] = append(opened[key], q)
		}
	}
	for key, sessions := range opened {
		if t.need("there are several alike", len(sessions) >= shortestTrail) &&
			t.need("they were not connected together, as a fleet is", 2*mostAtOnce(sessions) <= len(sessions)) {
			trails = append(trails, newTrail(key.stem, sessions))
		}
	}
	return trails
}

func newTrail(stem string, sessions []*history.Queue) Trail {
	slices.SortFunc(sessions, func(a, b *history.Queue) int { return cmp.Compare(a.Born, b.Born) })
	first := &sessions[0].Consumers[0]
	t := Trail{Pattern: stem + "*", User: first.User, Address: first.Address, Topics: sessions[0].Topics}
	for i, q := range sessions {
		t.IDs, t.Queues, t.Held = append(t.IDs, q.Own), append(t.Queues, q.Name), t.Held+q.Depth.Or(0)
		if i < mostRemoved {
			t.removal = Action{Do: RemoveSessions, Names: t.IDs, Amount: t.Held}
		}
	}
	return t
}

// splitGeneratedID parts an id into a fixed stem and a tail that a program made up.
func splitGeneratedID(id string) (stem string, generated bool) {
	stem = strings.TrimRight(id, "0123456789abcdefABCDEF-")
	if cut := strings.LastIndexAny(id, "_-:/.") + 1; len(id)-cut >= shortestTail && cut < len(stem) {
		stem = id[:cut]
	}
	tail := id[len(stem):]
	if cut := strings.IndexByte(tail, '-'); cut >= 0 && cut < shortestTail {
		stem, tail = stem+tail[:cut+1], tail[cut+1:] // the stem's own last letters were a to f
	}
	serialNumber := strings.HasPrefix(tail, "000")
	return stem, len(tail) >= shortestTail && !serialNumber
}

// mostAtOnce is the largest number of the sessions that were connected together.
func mostAtOnce(sessions []*history.Queue) int {
	var starts, ends []model.Time
	for _, q := range sessions {
		starts, ends = append(starts, q.Born), append(ends, q.OfflineSince())
	}
	slices.Sort(starts)
	slices.Sort(ends)
	most, ended := 0, 0
	for i, start := range starts {
		for ended < i && ends[ended] <= start.Add(sameMoment) {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}
