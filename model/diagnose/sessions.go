package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"mqtriage/model"
)

func offlineSession(s scene) *model.Finding {
	offline := s.OfflineSince()
	if offline == 0 || s.Pool != "" || !(s.Depth.Float() > 0) {
		return nil
	}
	outlook, away := s.Outlook(), s.ObservedAt.Sub(offline)
	loss := s.RecentLoss(s.now, model.Overflow)
	urgent := s.Full() || outlook.UntilFull.Float() < 60 || outlook.UntilEnd.Float() < 60
	if away < s.grace() && loss == nil && !urgent {
		return nil // most clients are back in a moment
	}
	f := finding(model.Info, "", "%s is offline, %s queued", s.name(), model.Count(s.Depth.Float()))
	blame(f, "offline", &s.Readers[0])
	because(f, "It disconnected %s ago and kept its session, which queues for %s.", model.Duration(away), model.Names(s.Topics))
	switch {
	case loss != nil:
		f.Severity, f.Summary = model.Critical, f.Summary+", full and dropping"
		because(f, "%s of its oldest messages have been dropped to make room.", loss.Amount())
	case s.Full():
		f.Severity, f.Summary = model.Warning, f.Summary+", full"
	case outlook.UntilFull.Known():
		f.Severity, f.Summary = model.Warning, f.Summary+", full in "+model.Seconds(outlook.UntilFull.Float())
		because(f, "%s/s arrive, and the queue holds %s.", model.Rate(outlook.Growth.Float()), model.Count(s.Limit.Float()))
	case outlook.UntilEnd.Float() < 600 || outlook.Growth.Float() > 0 || s.standing != nil && s.standing.Severity > model.Info:
		f.Severity = model.Warning
	}
	f.Summary += "; expires in " + model.Seconds(outlook.UntilEnd.Float())
	setting := "the Session Expiry Interval that the client sent (MQTT 5)"
	if s.BrokerExpiry {
		setting = "the broker's mqtt.session_expiry_interval (MQTT 3)"
	}
	because(f, "The session lasts %s, by %s. All that is queued goes with it, and no counter will show that.", model.Duration(s.Expiry), setting)
	advise(f, "Bring the client back under the same client id, with clean session off, within %s. Give it automatic reconnection.",
		model.Seconds(min(outlook.UntilEnd.Float(), outlook.UntilFull.Or(outlook.UntilEnd.Float()))))
	advise(f, "If it needs no messages from while it is away, connect it with clean session on. For longer absences raise mqtt.max_mqueue_len (now %s), which applies to new sessions.", model.Count(s.Limit.Float()))
	return f
}

func qos0NotStored(s scene) *model.Finding {
	loss := s.RecentLoss(s.now, model.NotStored)
	if loss == nil || len(s.Readers) == 0 {
		return nil
	}
	f := finding(model.Critical, "", "%s lost %s QoS 0 messages while offline: storing is off", s.name(), loss.Amount())
	blame(f, "losing", &s.Readers[0])
	because(f, "The broker gives the reason %s. The queue holds %s of %s, so a longer one will not help.", model.Label(loss.Reason), model.Count(s.Depth.Float()), model.Count(s.Limit.Float()))
	describeVictims(f, loss)
	advise(f, "%s", storingAdvice)
	return f
}

const storingAdvice = "Publish and subscribe with QoS 1, or set mqtt.mqueue_store_qos0 = true (Store QoS 0 Message in the dashboard). " +
	"The setting reaches a session only when that is made anew, which discards its queue: let the client empty it first."

// application is what sessions have in common when one program opened them.
type application struct{ user, topics, stem string }

// randomClientIDs finds programs that leave a trail of abandoned sessions.
func randomClientIDs(e *model.Estate) []*model.Finding {
	trails := map[application][]*model.QueueHistory{}
	for _, q := range e.Queues {
		// A session that was ever resumed has a stable id.
		if q.OfflineSince() == 0 || q.Readers[0].Connected.Sub(q.Born) > time.Second {
			continue
		}
		if stem, generated := splitGeneratedID(q.Own); generated {
			key := application{q.Readers[0].User, strings.Join(q.Topics, "\x00"), stem}
			trails[key] = append(trails[key], q)
		}
	}
	maps.DeleteFunc(trails, func(_ application, trail []*model.QueueHistory) bool { return len(trail) < 3 })
	var found []*model.Finding
	for app, trail := range trails {
		if 2*mostAtOnce(trail) <= len(trail) { // a fleet's devices are connected together
			found = append(found, abandonedSessions(app, trail))
		}
	}
	return found
}

// splitGeneratedID parts an id into a fixed stem and a tail that a program made up.
func splitGeneratedID(id string) (stem string, generated bool) {
	const shortestTail = 6
	tail := strings.TrimRight(id, "0123456789abcdefABCDEF-")
	if cut := strings.LastIndexAny(id, "_-:/.") + 1; len(id)-cut >= shortestTail && cut < len(tail) {
		tail = id[:cut]
	}
	stem, tail = tail, id[len(tail):]
	if cut := strings.IndexByte(tail, '-'); cut >= 0 && cut < shortestTail {
		stem, tail = stem+tail[:cut+1], tail[cut+1:] // the stem's own last letters were a to f
	}
	return stem, len(tail) >= shortestTail && !strings.HasPrefix(tail, "000")
}

// mostAtOnce is the largest number of the sessions that were connected together.
func mostAtOnce(sessions []*model.QueueHistory) int {
	var starts, ends []model.Time
	for _, q := range sessions {
		starts, ends = append(starts, q.Born), append(ends, q.OfflineSince())
	}
	slices.Sort(starts)
	slices.Sort(ends)
	most, ended := 0, 0
	for i, start := range starts {
		for ended < i && ends[ended] <= start.Add(100*time.Millisecond) {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}

func abandonedSessions(app application, trail []*model.QueueHistory) *model.Finding {
	slices.SortFunc(trail, func(a, b *model.QueueHistory) int { return cmp.Compare(a.Born, b.Born) })
	var held float64
	for _, q := range trail {
		held += q.Depth.Or(0)
	}
	pattern := app.stem + "*"
	f := finding(model.Warning, "", "%s reconnects under new ids: %d abandoned sessions hold %s", model.Label(pattern), len(trail), model.Count(held))
	f.Code, f.Subject, f.Label = RandomClientIDs, pattern+" "+app.user+" "+app.topics, "abandoned"
	for _, q := range trail {
		f.Clients, f.Queues = append(f.Clients, q.Own), append(f.Queues, q.Name)
	}
	f.Terms = model.NewTerms(trail[0].Topics, append([]string{app.user, trail[0].Readers[0].Address}, f.Clients...))
	because(f, "%s subscribe to %s as user %q. Each connected once, after the one before had left, and never came back.",
		model.Names(f.Clients), model.Names(trail[0].Topics), model.Label(app.user))
	because(f, "What arrives between two connections goes to a session that nobody resumes. No drop is counted until one fills.")
	advise(f, "Give the application a fixed client id. If it does not need messages from between connections, turn clean session on instead.")
	const mostKicked = 50
	var kicked []string
	held = 0
	for _, q := range trail[:min(len(trail), mostKicked)] {
		if len(q.Own) <= longestArgument {
			kicked, held = append(kicked, ShellQuote(q.Own)), held+q.Depth.Or(0)
		}
	}
	advise(f, "Removing %s discards the %s messages there:", model.Plural(len(kicked), "abandoned session"), model.Count(held))
	f.Remedy = append(f.Remedy, model.CommandPrefix+"for id in "+strings.Join(kicked, " ")+`; do emqx ctl clients kick "$id"; done`)
	return f
}
