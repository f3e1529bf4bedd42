package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mqtriage/model"
)

// severityOf is critical only for messages that are really gone.
func severityOf(fate model.Fate) model.Severity {
	if fate == model.Lost {
		return model.Critical
	}
	return model.Warning
}

func describeLoss(f *model.Finding, loss *model.QueueLoss) {
	known := "by the broker's own count"
	if loss.Certainty == model.Inferred {
		known = "inferred from the queue's figures"
	} else if loss.Estimate {
		known = "scaled from a sample of events"
	}
	because(f, "%s dropped as %s since watching began, %s.", loss.Amount(), model.Label(loss.Reason), known)
	describeVictims(f, loss)
}

func describeVictims(f *model.Finding, loss *model.QueueLoss) {
	if len(loss.Victims) > 0 {
		because(f, "The victims%s: %s.", map[bool]string{true: ", scaled from a sample"}[loss.Sampled], listTopics(f, loss.Victims))
	}
}

// listTopics writes counts by topic, and lets the finding be found by them.
func listTopics(f *model.Finding, counts []model.TopicCount) string {
	var parts []string
	for _, count := range few(counts) {
		part := model.Count(float64(count.Count)) + " on " + model.Label(count.Topic)
		if count.Publisher != "" {
			part += " from " + model.Label(count.Publisher)
		}
		parts = append(parts, part)
		f.Terms = f.Terms.With(model.NewTerms([]string{count.Topic}, []string{count.Publisher}))
	}
	return strings.Join(parts, ", ")
}

// affect names a session's client as the one who loses.
func (s scene) affect(f *model.Finding, label string) {
	if s.Style == model.Session && len(s.Readers) > 0 {
		blame(f, label, &s.Readers[0])
	}
}

func queueOverflow(s scene) *model.Finding {
	if s.Role != "" || s.Style == model.Pool || s.Style == model.Partitioned {
		return nil
	}
	f := s.overflowVerdict()
	if f == nil {
		return nil
	}
	if in, out := s.Flow.In.Float(), s.Flow.Out.Float(); in > out {
		because(f, "%s/s arrive and %s/s are acknowledged.", model.Rate(in), model.Rate(out))
		if s.Style == model.Session && s.OfflineSince() == 0 {
			f.Summary = fmt.Sprintf("%s acks %s/s of %s/s; queue%s", s.name(), model.Rate(out), model.Rate(in), strings.TrimPrefix(f.Summary, s.name()))
		}
	}
	s.affect(f, "overflowing")
	if fill := s.Noted().Fill; len(fill) > 0 {
		var total int64
		for _, topic := range fill {
			total += topic.Count
		}
		f.Summary += ", " + model.Percent(float64(fill[0].Count)/float64(total)) + " " + model.Label(fill[0].Topic)
		because(f, "Of its %s oldest messages: %s.", model.Count(float64(total)), listTopics(f, fill))
		if fill[0].Publisher != "" {
			f.Publishers = []string{fill[0].Publisher}
		}
	}
	if len(s.Readers) > 0 && s.OfflineSince() == 0 {
		s.adviseCapacity(f)
	}
	if s.Style == model.Session {
		if len(s.Topics) > 1 {
			because(f, "All its subscriptions share this one queue, and the oldest message goes first: a quiet topic loses too.")
			advise(f, "Move the topics that matter to a client of their own, away from %s.", model.Label(s.busiestTopic()))
		}
		advise(f, "Raising mqtt.max_mqueue_len (now %s) only helps with bursts, and only for new sessions.", model.Count(s.Limit.Float()))
		return f
	}
	advise(f, "To buy time raise max-length or max-length-bytes: a policy can change now, an x- argument needs the queue declared anew. A dead-letter exchange would keep what is evicted.")
	suggest(f, "rabbitmqctl", "list_queues", "-p", s.Scope, "name", "policy", "arguments", "messages_ready")
	return f
}

func (s scene) overflowVerdict() *model.Finding {
	limit := "its limit in bytes"
	if s.Limit.Float() > 0 && !(s.ByteShare.Float() > s.Waiting()/s.Limit.Float()) {
		limit = "its limit of " + model.Count(s.Limit.Float())
	}
	loss := s.RecentLoss(s.now, model.Overflow)
	if loss == nil && !s.Full() {
		rise := s.rising(2, s.Window()*2/3)
		untilFull := s.Outlook().UntilFull.Float()
		if !((untilFull < 60 && rise || untilFull < 300 && s.standing != nil) && s.Waiting() > s.Limit.Float()/4) {
			return nil
		}
		f := finding(model.Warning, "", "%s full in %s", s.name(), model.Seconds(untilFull))
		because(f, "%s wait, against %s, and that grows by %s/s.", model.Count(s.Waiting()), limit, model.Rate(s.Growth()))
		return f
	}
	f := finding(model.Warning, "", "%s full", s.name())
	pressed := loss != nil || s.Flow.In.Float() > 1.1*s.Flow.Out.Float() || !s.Flow.In.Known() && s.DroppedBefore(model.Overflow)
	switch {
	case !pressed:
		because(f, "It is at %s: the next message to arrive costs one.", limit)
	case s.Refuses:
		f.Severity, f.Summary = model.Critical, f.Summary+", refusing new messages"
		because(f, "It is at %s. A publisher that does not wait for confirms loses what is refused.", limit)
	case s.DeadLetters:
		f.Summary += ", dead-lettering its oldest"
		because(f, "It is at %s. What it evicts goes to its dead-letter exchange.", limit)
	default:
		f.Severity = model.Critical
		if s.Style != model.Session {
			f.Summary += ", dropping its oldest"
		}
		because(f, "It reached %s, so each new message evicts the oldest.", limit)
	}
	if loss != nil {
		describeLoss(f, loss)
		if s.Waiting() < s.Limit.Float()/2 && s.ChangedAt >= loss.Last {
			f.Summary = s.name() + " overflowed, and has room again"
		}
	}
	return f
}

func messagesExpired(s scene) *model.Finding {
	if s.Style == model.Partitioned {
		return retentionPassed(s)
	}
	loss := s.RecentLoss(s.now, model.Expired)
	if loss == nil || loss.Fate == model.Kept {
		return nil
	}
	f := finding(model.Critical, "", "%s messages expired unread in %s", loss.Amount(), s.name())
	s.affect(f, "losing")
	describeLoss(f, loss)
	if s.Style == model.Session {
		because(f, "They outlived the Message Expiry Interval that their publisher set. The broker counts them only as they leave the queue.")
		advise(f, "Keep the client connected and reading, or publish with a longer expiry.")
		return f
	}
	if s.TTL > 0 {
		because(f, "The queue's TTL is %s; %s/s arrive and %s/s are acknowledged.", model.Duration(s.TTL), model.Rate(s.Flow.In.Float()), model.Rate(s.Flow.Out.Float()))
	}
	s.adviseCapacity(f)
	advise(f, "Or raise message-ttl, or add a dead-letter exchange to keep what expires. If the TTL is intended, mute this finding.")
	return f
}

func retentionPassed(s scene) *model.Finding {
	var gone float64
	passed := s.PartsWhere(func(p *model.Part) bool {
		missing := p.Start.Float() - p.Committed.Float() - p.Cached.Or(0)
		if missing > 0 {
			gone += missing
		}
		return missing > 0
	})
	loss := s.RecentLoss(s.now, model.Expired)
	alive := len(s.Readers) > 0 || s.Flow.In.Float() > 0 || s.standing != nil
	if s.Role != "" || loss == nil && (len(passed) == 0 || !alive) {
		return nil
	}
	amount := model.Count(gone)
	if loss != nil && float64(loss.Count()) > gone {
		amount = loss.Amount()
	}
	f := finding(model.Critical, "", "retention deleted %s messages that %s had not read", amount, s.name())
	if len(passed) > 0 {
		because(f, "In queues %s the oldest stored message is past the group's offset. The gap vanishes from the broker as soon as a consumer moves on.", s.PartNames(passed))
	}
	if loss != nil {
		describeLoss(f, loss)
	}
	advise(f, "The deleted messages cannot be read back from the broker; resend them from their source if they matter.")
	advise(f, "Get the group consuming. Raise fileReservedTime, and keep the disk under 85%%: above that, files go early.")
	return f
}

func messagesRejected(s scene) *model.Finding {
	loss := s.RecentLoss(s.now, model.Rejected, model.RetryLimit)
	if loss == nil || loss.Fate == model.Kept {
		return nil
	}
	f := finding(severityOf(loss.Fate), "", "%s messages for %s were dropped: %s", loss.Amount(), s.name(), model.Label(loss.Reason))
	describeLoss(f, loss)
	if s.Style == model.Session {
		s.affect(f, "losing")
		because(f, "They are larger than the Maximum Packet Size that the client announced. Each may also keep one of its %s inflight slots.", model.Count(s.Readers[0].Limit.Float()))
		advise(f, "Raise the client's Maximum Packet Size, or publish smaller messages to it.")
		return f
	}
	if rejecters := s.refusers(f); len(rejecters) > 0 && loss.Kind == model.Rejected {
		f.Summary = fmt.Sprintf("%s %s without requeue: %s lost from %s", model.Names(f.Clients), verb(len(rejecters), "rejects", "reject"), loss.Amount(), s.name())
	}
	if loss.Kind == model.RetryLimit {
		because(f, "The queue discards a message once it has been returned as often as its delivery limit allows.")
	}
	advise(f, "Find out from the consumers' logs why these messages fail.")
	advise(f, "Give the queue a dead-letter exchange, with a queue bound to it, so that failures are kept.")
	return f
}

// refusers blames the consumers that take messages and neither finish nor hold them.
func (s scene) refusers(f *model.Finding) []*model.Reader {
	window := s.Window()
	refused := func(r *model.Reader) float64 {
		if r.FailRate.Known() {
			return r.FailRate.Float()
		}
		span := min(window, r.Offers.Covers())
		heldGrowth := (r.Held.Float() - r.Loads.At(max(r.Loads.Since(), s.ago(span)))) / span.Seconds()
		return r.Offers.Rate(window) - r.Dones.Rate(window) - max(0, heldGrowth)
	}
	culprits := s.ReadersWhere(func(r *model.Reader) bool {
		return r.FailRate.Float() > 0 || refused(r)*window.Seconds() >= 5 && refused(r) >= 0.02*r.Offers.Rate(window) && r.Held.Float() < 100
	})
	slices.SortStableFunc(culprits, func(a, b *model.Reader) int { return cmp.Compare(refused(b), refused(a)) })
	culprits = slices.DeleteFunc(culprits, func(r *model.Reader) bool { return refused(r) < refused(culprits[0])/10 })
	blame(f, "failing", culprits...)
	for _, r := range few(culprits) {
		because(f, "%s sends back %s/s and finishes %s/s.", model.Label(r.ID), model.Rate(refused(r)), model.Rate(r.Load.Float()))
	}
	return culprits
}

func deadLetters(s scene) *model.Finding {
	loss := s.RecentLoss(s.now, model.Failed, model.Rejected, model.RetryLimit, model.Expired)
	if loss == nil || loss.Fate != model.Kept {
		return nil
	}
	f := finding(model.Warning, "", "%s messages of %s were dead-lettered", loss.Amount(), s.name())
	describeLoss(f, loss)
	if s.Role == model.DeadLetter {
		f.Summary = fmt.Sprintf("%s failed messages of %s went to its dead-letter topic", loss.Amount(), model.Label(s.Scope))
		because(f, "They failed every retry. %s now lie in %s, where nothing reads them by itself.", model.Count(s.Depth.Float()), model.Label(s.Own))
		advise(f, "Fix what makes the handler fail, then consume or resend them before retention deletes them.")
		s.suggestReadable(f)
		suggest(f, "mqadmin", "printMsg", "-n", s.estate.Broker.Address, "-t", s.Own, "-d", "false")
		return f
	}
	if loss.Kind == model.Expired && s.Attached.Float() == 0 && s.Deserted == 0 {
		f.Severity = model.Info
		because(f, "With a TTL and no consumer this looks like a delay queue, which works this way on purpose.")
	}
	if loss.Kind != model.Expired {
		s.refusers(f)
	}
	advise(f, "They are kept only if a queue is bound to the dead-letter exchange. Their x-death header says why each failed; fix that, then shovel them back.")
	return f
}

func redeliveryLoop(s scene) *model.Finding {
	redeliveries, half := s.Noted().Redeliveries, s.Window()/2
	if s.Role != "" || redeliveries.Covers() < s.Window()*2/3-slack {
		return nil
	}
	// A consumer that leaves returns what it held, once. A loop goes on.
	rate := min(redeliveries.Rate(half), redeliveries.RateBefore(half, half), redeliveries.Rate(5*time.Second)*4)
	if !(rate >= 1) || s.ObservedAt.Sub(s.Rebalanced) < s.Window() && s.standing == nil {
		return nil
	}
	rare := rate < 0.05*s.Flow.In.Or(0)
	rate = redeliveries.Rate(s.Window())
	f := finding(model.Warning, "", "%s/s of %s fail and come round again", model.Rate(rate), s.name())
	because(f, "%s/s are redelivered, while %s/s are new.", model.Rate(rate), model.Rate(s.Flow.In.Float()))
	culprits := s.refusers(f)
	if rare && !slices.ContainsFunc(culprits, func(r *model.Reader) bool {
		return r.Load.Float() < r.OfferedRate.Float()/2 || r.FailRate.Float() > r.Rate.Float()
	}) {
		return nil // a few retries are normal, unless they are most of one consumer's work
	}
	if len(culprits) > 0 {
		f.Summary = fmt.Sprintf("%s %s back %s/s of %s to be redelivered", model.Names(f.Clients), verb(len(culprits), "sends", "send"), model.Rate(rate), s.name())
	} else if s.Style == model.Competing && !slices.ContainsFunc(s.Readers, func(r model.Reader) bool { return !r.Done.Known() }) {
		return nil // everyone finishes what they get: this is an old backlog of returned messages
	}
	advise(f, "Look in the failing consumers' logs for the error. If one is broken, stop it: its peers will do the work.")
	if s.Style == model.Competing {
		advise(f, "For a message that can never succeed, reject it without requeue and give the queue a dead-letter exchange; without one, that discards it.")
		if s.LimitsRetries && model.VersionAtLeast(s.estate.Broker.Version, "4.3") {
			advise(f, "The delivery limit will not end this if the consumers use basic.nack: from 4.3 only basic.reject and lost connections count.")
		}
	} else {
		advise(f, "After maxReconsumeTimes tries a message goes to the group's dead-letter topic.")
	}
	return f
}
