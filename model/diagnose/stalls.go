package diagnose

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"mqtriage/model"
)

func noConsumer(s scene) *model.Finding {
	if s.Style != model.Competing && s.Style != model.Partitioned || s.Role != "" || s.Down ||
		s.Attached.Float() != 0 || len(s.Readers) > 0 || !(s.Depth.Float() > 0) || s.TTL > 0 && s.DeadLetters {
		return nil // a TTL with a dead-letter exchange and no consumer is a delay queue
	}
	period := s.Window()
	if s.standing == nil && (s.ObservedAt.Sub(s.Deserted) < min(period, s.grace())-slack || !s.watchedFor(period*2/3) && s.Ins.Covers() < period) {
		return nil
	}
	arriving := s.Ins.Rate(period/2) > 0 && s.Ins.RateBefore(period/2, time.Minute) > 0 || !s.Flow.In.Known() && s.rising(2, period)
	// Progress without a consumer is a poller, or a group behind a proxy.
	if s.Outs.Rate(period) > 0 && s.Outs.Still() < period*2/3-slack && !s.Jumping() || !arriving && s.standing == nil {
		return nil
	}
	f := finding(model.Warning, "", "nobody consumes %s: %s waiting, +%s/s", s.name(), model.Count(s.Depth.Float()), model.Rate(s.Flow.In.Or(s.Growth())))
	if s.Deserted != 0 {
		f.Severity = model.Critical
		because(f, "Its last consumer left %s ago.", model.Duration(s.ObservedAt.Sub(s.Deserted)))
	} else {
		because(f, "It has had no consumer since watching began, %s ago.", model.Duration(s.ObservedAt.Sub(s.FirstSeen)))
	}
	s.describeOutlook(f)
	advise(f, "Start the consumers, and read their logs for why they stopped.")
	if s.Style == model.Partitioned {
		advise(f, "If the group is retired, delete it; that discards its place in the topic.")
		s.suggestAdmin(f, "consumerProgress")
	} else {
		advise(f, "If the queue is retired, unbind or delete it; deleting discards the %s messages in it.", model.Count(s.Depth.Float()))
	}
	return f
}

func stuckConsumer(s scene) *model.Finding {
	switch {
	case !s.judgesLoad() || len(s.Readers) == 0:
		return nil
	case s.Style == model.Partitioned:
		return stuckPartitions(s)
	}
	busy := sync.OnceValue(s.busyReaders)
	stuck := s.ReadersWhere(func(r *model.Reader) bool { return s.neverAcks(r, 0) && s.neverAcks(r, s.jobTime(r, busy())) })
	if len(stuck) == 0 {
		return nil
	}
	var held float64
	for _, r := range stuck {
		held += r.Held.Float()
	}
	first := stuck[0]
	still := max(first.Dones.Still(), s.Window())
	f := finding(model.Warning, "no-acks", "%s %s %s of %s, no ack for %s", model.Names(ids(stuck)), verb(len(stuck), "holds", "hold"), model.Count(held), s.name(), model.Duration(still))
	if s.Style == model.Session {
		f.Summary = fmt.Sprintf("%s never acks: %s inflight, %s queued behind them", s.name(), model.Count(held), model.Count(s.Depth.Float()))
	}
	blame(f, "stuck", stuck...)
	for _, r := range few(stuck) {
		because(f, "%s (%s) holds %s against a limit of %s and has acknowledged nothing for at least %s.",
			model.Label(r.ID), model.Label(r.Address), model.Count(r.Held.Float()), limitText(r), model.Duration(max(r.Dones.Still(), s.Window())))
	}
	if len(stuck) == len(s.Readers) {
		f.Severity = model.Critical
		because(f, "No consumer of this queue is making progress.")
	}
	s.describeAckTimeout(f, first, still)
	because(f, "A job that really takes this long looks the same; a thread dump of the client tells which it is.")
	advise(f, "Check that the handler acknowledges on every path, errors included, and is not blocked. Restart it if it hangs.")
	s.suggestDisconnect(f, first)
	if s.Style != model.Competing && s.Expiry == 0 {
		advise(f, "Its session ends with its connection, so a restart discards the %s messages queued for it.", model.Count(first.Backlog.Float()))
	}
	return f
}

func (s scene) describeAckTimeout(f *model.Finding, r *model.Reader, still time.Duration) {
	switch timeout, newer := model.Duration(r.AckTimeout), model.VersionAtLeast(s.estate.Broker.Version, "4.3"); {
	case r.AckTimeout == 0:
	case !newer: // it checks once a minute
		because(f, "The broker closes its channel after %s without an ack: in %s at the latest.", timeout, model.Duration(max(0, r.AckTimeout-still)+time.Minute))
	case s.Type == "quorum":
		because(f, "The broker cancels the consumer after %s without an ack: in %s at the latest.", timeout, model.Duration(max(time.Second, r.AckTimeout-still)))
	default:
		because(f, "This kind of queue has no ack timeout from 4.3, so the broker will never take the messages back.")
	}
}

func limitText(r *model.Reader) string {
	if r.Limit.Float() == 0 {
		return "none"
	}
	return model.Count(r.Limit.Float())
}

// busyShare is how much of the last minute a consumer has held something.
func (s scene) busyShare(r *model.Reader) float64 {
	var busy, moments float64
	for at := s.ObservedAt; at >= max(s.ago(time.Minute), r.Loads.Since()); at = at.Add(-5 * time.Second) {
		if moments++; r.Loads.At(at) > 0 {
			busy++
		}
	}
	return busy / max(1, moments)
}

// busyReaders is how many consumers have been busy, on average.
func (s scene) busyReaders() (busy float64) {
	for i := range s.Readers {
		busy += s.busyShare(&s.Readers[i])
	}
	return busy
}

// jobTime is how long a suspect's peers take over a message, or 0 if that is unknown.
func (s scene) jobTime(suspect *model.Reader, busy float64) time.Duration {
	if s.Waiting() == 0 { // with a backlog all are busy anyway
		busy -= s.busyShare(suspect)
	}
	if rate := s.Outs.Rate(5 * time.Minute); rate > 0 {
		return time.Duration(busy / rate * float64(time.Second))
	}
	return 0
}

func (s scene) neverAcks(r *model.Reader, jobTime time.Duration) bool {
	if r.Offline != 0 || r.AutoAck || !(r.Held.Float() > 0) || !s.settled(r) {
		return false
	}
	full := r.Limit.Float() > 0 && r.Held.Float() >= r.Limit.Float()
	if s.Style != model.Competing {
		// A row is up to a step old, so one that shows no ack at all, long after connecting, is proof enough.
		fromStart := r.Done.Float() == 0 && s.ChangedAt.Sub(r.Connected) >= s.Step-slack && s.ChangedAt > s.FirstSeen
		return full && r.Backlog.Float() > 0 && (fromStart || r.Dones.Still() >= s.Step+5*time.Second && r.Loads.At(s.ago(s.Step+5*time.Second)) > 0)
	}
	patience := max(15*time.Second, 3*r.Dones.LongestPause(r.Loads), 3*jobTime)
	if !full && (r.Held.Float() < 20 || r.Done.Float() > 0 && !(r.Held.Float() >= 100)) {
		patience = max(patience, time.Minute) // it may be acknowledging in batches
	}
	low, _ := r.Loads.Range(s.ago(min(patience, time.Minute)-slack), s.ObservedAt)
	// A lone message on an otherwise quiet queue is just a long job.
	others := s.Waiting() > 0 || s.Flow.Out.Float() > 0 || r.Held.Float() > 1
	return r.Dones.Still() >= patience-slack && low > 0 && others
}

// stalled reports whether a partition has had work for a whole grace period and done none.
func (s scene) stalled(p *model.Part) bool {
	period := s.grace() - slack
	return p.Lag() > 0 && p.Commits.Still() >= period && p.Ends.At(s.ago(period)) > p.Committed.Or(0)
}

// mayBeStalled reports whether most of the lag is in partitions that have stood
// still, and will soon have done so long enough to say why. Until then it must
// not be put down to slowness.
func (s scene) mayBeStalled() bool {
	return s.standing == nil && !s.Unowned && 2*lagOf(s.PartsWhere(func(p *model.Part) bool {
		return p.Commits.Still() >= s.grace()/2 && p.Commits.Still() < s.grace()+commitCycle
	})) > s.Depth.Float()
}

func stuckPartitions(s scene) *model.Finding {
	stalled := s.PartsWhere(func(p *model.Part) bool { return s.stalled(p) && (p.Owner != "" || s.Unowned) })
	if len(stalled) == 0 || s.Jumping() {
		return nil
	}
	if s.Unowned {
		return stuckSharedPartitions(s, stalled)
	}
	owned := map[string][]*model.Part{}
	for _, p := range stalled {
		if s.ObservedAt.Sub(p.OwnedSince) >= s.grace()-slack {
			owned[p.Owner] = append(owned[p.Owner], p)
		}
	}
	stuck := s.ReadersWhere(func(r *model.Reader) bool { return len(owned[r.ID]) > 0 && s.settled(r) && !merelySlow(r, owned[r.ID]) })
	if len(stuck) == 0 {
		return nil
	}
	stalled = slices.DeleteFunc(stalled, func(p *model.Part) bool { return !slices.Contains(ids(stuck), p.Owner) })
	first, still := owned[stuck[0].ID][0], model.Duration(stalled[0].Commits.Still())
	f := finding(model.Warning, "pinned-offset", "%s is stuck at one offset in queue %s of %s", model.Names(ids(stuck)), s.PartNames(stalled), s.name())
	blame(f, "stuck", stuck...)
	because(f, "The offsets of queues %s have not moved for %s, with %s messages behind them.", s.PartNames(stalled), still, model.Count(lagOf(stalled)))
	switch {
	case stuck[0].Unresponsive:
		f.Severity, f.Cause = model.Critical, "unresponsive"
		f.Summary = fmt.Sprintf("%s is connected but frozen: queues %s of %s stand still", model.Names(f.Clients), s.PartNames(stalled), s.name())
		because(f, "It does not answer the broker either: suspended, in a long GC pause, or cut off. The broker drops it after 2 minutes without a heartbeat.")
		advise(f, "Restart the process, so that its queues go to the others at once.")
		return f
	case pinned(first):
		because(f, "It has only %s unfinished there: later messages were handled, and one hung handler pins the offset at %s. A restart handles those again.",
			model.Count(first.Cached.Float()), model.Count(first.Committed.Float()))
	default:
		f.Severity = model.Critical
		because(f, "Nothing after offset %s is being finished; an ordered consumer waits for each message in turn.", model.Count(first.Committed.Float()))
	}
	advise(f, "Take a thread dump of the client to see where the handler hangs, give it a timeout, and look at the message:")
	suggest(f, "mqadmin", "queryMsgByOffset", "-n", s.estate.Broker.Address, "-t", s.Own, "-b", first.Node,
		"-i", fmt.Sprint(first.Number), "-o", fmt.Sprintf("%.0f", first.Committed.Or(0)))
	return f
}

// pinned reports whether the owner has finished nearly all it fetched past the offset.
func pinned(p *model.Part) bool {
	return p.Cached.Float() > 0 && p.Cached.Float() <= min(p.Lag(), 1000)/4
}

// merelySlow tells a client that is behind on all its queues, and working, from a stuck one.
func merelySlow(r *model.Reader, stalled []*model.Part) bool {
	othersKeepUp := r.Owns > len(stalled) && r.Backlog.Float()-lagOf(stalled) < lagOf(stalled)/10
	return !r.Unresponsive && !othersKeepUp && !slices.ContainsFunc(stalled, pinned) && r.Rate.Float() > r.OfferedRate.Float()/50 && r.Load.Float() > 0
}

func stuckSharedPartitions(s scene, stalled []*model.Part) *model.Finding {
	if s.ObservedAt.Sub(s.Rebalanced) < s.grace() || s.Handled.Float() > 0 && len(stalled) == len(s.Parts) && s.standing == nil {
		return nil
	}
	f := finding(model.Warning, "no-acks", "unacknowledged messages hold back queues %s of %s", s.PartNames(stalled), s.name())
	blame(f, "stuck", s.ReadersWhere(func(r *model.Reader) bool { return r.Held.Float() > 0 && r.Rate.Float() == 0 })...)
	because(f, "The offsets have not moved for %s, with %s messages behind them. These consumers share every queue, and the offset waits for the oldest unacknowledged message.",
		model.Duration(stalled[0].Commits.Still()), model.Count(lagOf(stalled)))
	advise(f, "Find the handler that does not return. Its messages are handed out again when their invisible time runs out.")
	s.suggestAdmin(f, "consumerProgress")
	return f
}
