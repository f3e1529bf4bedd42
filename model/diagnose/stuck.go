package diagnose

import (
	"sync"
	"time"

	"mqtriage/model"
	"mqtriage/model/history"
)

// StuckConsumer is the code for a consumer that is attached and makes no progress.
const StuckConsumer = "stuck-consumer"

var stuckConsumer = rule{code: StuckConsumer, ofQueue: stuck, explains: []link{
	folds(ConsumerSkew, BacklogGrowing),
	causes(sameQueue, QueueOverflow, MessagesExpired),
	causes(downstream, QueueOverflow),
}}

// NoAcks are consumers that hold messages and acknowledge none. All says that there is no other.
type NoAcks struct {
	Consumers []*history.Consumer
	All       bool
	// Doubt is how much longer it may be a batch that is not yet acknowledged.
	Doubt time.Duration
}

func (NoAcks) cause() string { return "no-acks" }

func stuck(s scene) *Finding {
	switch {
	case !s.judgesLoad() || !s.need("it has consumers", len(s.Consumers) > 0):
		return nil
	case s.Style == model.Partitioned:
		return stuckPartitions(s)
	}
	busy := sync.OnceValue(s.busyConsumers)
	silent := s.ConsumersWhere(func(c *history.Consumer) bool {
		return s.neverAcks(c, 0) && s.neverAcks(c, s.jobTime(c, busy())) // the first is the cheaper
	})
	if len(silent) == 0 {
		return nil
	}
	facts := NoAcks{Consumers: silent, All: len(silent) == len(s.Consumers), Doubt: s.doubt(silent)}
	if facts.Doubt > 0 {
		return newFinding(Info, facts, do(FixAcks)).blame(silent...)
	}
	f := newFinding(Warning, facts, do(FixAcks)).blame(silent...)
	if facts.All {
		f.Severity = Critical
	}
	f.advise(s.disconnect(silent[0])...)
	if s.Style != model.Competing && s.Expiry == 0 {
		f.advise(Action{Do: BewareOfRestart, Amount: silent[0].Backlog.Float()})
	}
	return f
}

// doubt is the time left in which consumers may yet prove to acknowledge in batches.
// There is none if they hold others up, or if this queue has been seen to work another way.
func (s scene) doubt(silent []*history.Consumer) time.Duration {
	if s.Style != model.Competing || s.Outs.Rises() >= knownRhythm || s.Waiting() >= smallBacklog {
		return 0
	}
	left := longestBatch
	for _, c := range silent {
		if c.Limit.Above(0) && c.Held.AtLeast(c.Limit.Float()) {
			return 0
		}
		left = min(left, longestBatch-c.Dones.Still())
	}
	return max(0, left)
}

func (s scene) neverAcks(c *history.Consumer, jobTime time.Duration) bool {
	owesAcks := s.need("the consumer is there and acknowledges by hand", c.Offline == 0 && !c.AutoAck) &&
		s.need("the consumer holds something", c.Held.Above(0)) && s.settled(c)
	if !owesAcks || !s.need("it is later than the config expects", c.Dones.Still() >= s.expected.AckWithin) {
		return false
	}
	full := c.Limit.Above(0) && c.Held.AtLeast(c.Limit.Float())
	if s.Style != model.Competing {
		return s.need("messages wait behind a full window", full && c.Backlog.Above(0)) && s.rowShowsNoAcks(c)
	}
	patience := max(ackPatience, usualPauses*c.Dones.LongestPause(c.Loads), usualPauses*jobTime)
	if !full { // the queue's past reaches further than the consumer's
		patience = max(patience, usualPauses*s.Outs.LongestPause(s.Depths))
	}
	mayBeBatching := !full && (c.Held.Below(smallBatch) || c.Done.Above(0) && c.Held.Below(largeBatch))
	if mayBeBatching {
		patience = max(patience, batchPatience)
	}
	leastHeld, _ := c.Loads.Range(s.ago(min(patience, batchPatience)-slack), s.ObservedAt)
	moreWork := s.Waiting() > 0 || s.Flow.Out.Above(0) || c.Held.Above(1)
	return s.need("it has been silent for longer than is usual here", c.Dones.Still() >= patience-slack) &&
		s.need("it held something all that time", leastHeld > 0) &&
		s.need("it is not one long job on a quiet queue", moreWork)
}

// rowShowsNoAcks judges a row that is up to a step old. One with no ack at all, long after connecting, is proof enough.
func (s scene) rowShowsNoAcks(c *history.Consumer) bool {
	neverAny := c.Done.Is(0) && s.ChangedAt.Sub(c.Connected) >= s.Step-slack && s.ChangedAt > s.FirstSeen
	twoRows := s.Step + refreshMargin
	noneLately := c.Dones.Still() >= twoRows && c.Loads.At(s.ago(twoRows)) > 0
	return s.need("its rows show no ack", neverAny || noneLately)
}

// busyShare is how much of the last minute a consumer has held something.
func (s scene) busyShare(c *history.Consumer) float64 {
	var busy, moments float64
	for at := s.ObservedAt; at >= max(s.ago(time.Minute), c.Loads.Since()); at = at.Add(-refreshMargin) {
		moments++
		if c.Loads.At(at) > 0 {
			busy++
		}
	}
	return busy / max(1, moments)
}

// busyConsumers is how many have been busy, on average.
func (s scene) busyConsumers() (busy float64) {
	for i := range s.Consumers {
		busy += s.busyShare(&s.Consumers[i])
	}
	return busy
}

// jobTime is how long a suspect's peers take over a message, or 0 if that is unknown.
func (s scene) jobTime(suspect *history.Consumer, busy float64) time.Duration {
	if s.Waiting() == 0 { // with a backlog all are busy anyway
		busy -= s.busyShare(suspect)
	}
	if rate := s.Outs.Rate(jobMemory); rate > 0 {
		return time.Duration(busy / rate * float64(time.Second))
	}
	return 0
}
