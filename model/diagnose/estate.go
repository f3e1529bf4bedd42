package diagnose

import (
	"slices"
	"time"

	"mqtriage/model"
)

const (
	// ongoing is how recently a repeating loss must have happened to count as going on.
	ongoing = 15 * time.Second
	// memorable is how long a loss that happens all at once stays a finding.
	memorable = time.Minute
)

// judgeEstate runs the rules that are not about one present queue. Explained
// says whether some queue already has a finding with a code.
func judgeEstate(e *model.Estate, explained func(code string) bool) []*model.Finding {
	return slices.Concat(alarms(e), noSubscriber(e), suddenLosses(e), unplacedLosses(e, explained))
}

func alarms(e *model.Estate) []*model.Finding {
	var found []*model.Finding
	for _, alarm := range e.Broker.Alarms {
		node := model.Label(alarm.Node)
		f := finding(model.Warning, alarm.Cause, "%s alarm on %s", alarm.Cause, node)
		f.Code, f.Subject, f.Publishers = BrokerAlarm, alarm.Cause+" "+alarm.Node, alarm.Blocked
		if alarm.Detail != "" {
			because(f, "%s", model.Inert(alarm.Detail))
		}
		if alarm.Stops {
			f.Severity, f.Summary = model.Critical, f.Summary+": publishers are blocked"
		}
		if len(alarm.Blocked) > 0 {
			because(f, "Blocked now: %s.", model.Names(alarm.Blocked))
		}
		switch alarm.Cause {
		case "memory":
			advise(f, "Drain the deepest queues, and look for consumers that hold many unacknowledged messages. Raise the memory watermark only if the host has room.")
		case "disk":
			advise(f, "Free or add disk space on %s. Purging a queue or shortening retention also frees space, and discards those messages.", node)
		default:
			f.Severity, f.Summary = model.Critical, "node "+node+" is down or not answering"
			advise(f, "Check the process and its host. Messages that only this node holds cannot move until it is back; a frozen node should be killed, so that the others take over.")
		}
		found = append(found, f)
	}
	return found
}

// suddenLosses reports backlogs that vanished, often with their queue.
func suddenLosses(e *model.Estate) []*model.Finding {
	var found []*model.Finding
	for _, drop := range e.Losses.Tally {
		if drop.Kind != model.Discarded && drop.Kind != model.Skipped || e.At.Sub(drop.Last) > memorable {
			continue
		}
		f := backlogLost(drop)
		if drop.Kind == model.Skipped {
			f = offsetsSkipped(drop)
		}
		f.QueueID, f.Queue, f.Terms = drop.QueueID, drop.Queue, drop.Terms()
		if drop.Client != "" {
			f.Clients = []string{drop.Client}
		}
		found = append(found, f)
	}
	for _, q := range e.Queues {
		if rewound := q.Noted().Rewound; rewound.At != 0 && e.At.Sub(rewound.At) <= memorable {
			f := finding(model.Warning, "", "offsets of %s went back: %s will be handled again", model.Label(q.Name), model.Count(rewound.Value))
			f.Code, f.Subject = OffsetSkip, "back"
			because(f, "The committed offsets fell between two polls, as they do when someone resets them to an earlier time.")
			advise(f, "If nobody meant this, find who ran resetOffsetByTime. Check that the handlers can take duplicates.")
			found = append(found, scene{QueueHistory: q}.place(f))
		}
	}
	return found
}

func backlogLost(drop *model.Drop) *model.Finding {
	story := map[string][3]string{
		"session-expired": {"went with the expired session of", "The client did not return before its session expired.",
			"Reconnect sooner, or lengthen the session expiry: mqtt.session_expiry_interval for MQTT 3, the client's own setting for MQTT 5."},
		"session-ended": {"went with the session of", "The session ended, or was replaced by a clean start, with messages still queued.",
			"Connect with clean session off and a session expiry above 0, so that the queue outlives the connection."},
		"reader-stalled": {"were lost on the stalled socket of", "A QoS 0 subscriber stopped reading. The broker closed it, and counted what was waiting as sent.",
			"Find why the client stopped reading. With QoS 1 the backlog would be visible, and kept by a persistent session."},
		"queue-deleted": {"went with the deleted queue", "The queue was deleted, expired, or went with its node or its connection.",
			"Declare it durable, and neither exclusive nor auto-delete. If it was deleted on purpose, mute this finding."},
		"purged": {"were purged from", "Its depth collapsed without deliveries to match: a purge, or messages that expired together.",
			"Find who purged it. If that is routine, mute this finding."},
		"unexplained": {"left unacknowledged from", "More were published than were finished or are still queued. A TTL on single messages or a purge would do this.",
			"Enable the broker's metrics listener for exact counts by reason."},
	}[drop.Reason]
	whose := model.Label(drop.Queue)
	if whose == "" {
		whose = "several clients"
	}
	f := finding(severityOf(drop.Fate), "", "%s messages %s %s", drop.Amount(), story[0], whose)
	f.Code, f.Subject = BacklogLost, drop.Reason
	because(f, "%s No counter shows this loss; the figure is inferred from the polls around it.", story[1])
	if drop.Fate == model.Uncertain {
		because(f, "They may have been consumed between two polls instead.")
	}
	advise(f, "The messages are gone from the broker; resend them from their source if they matter.")
	advise(f, "%s", story[2])
	return f
}

func offsetsSkipped(drop *model.Drop) *model.Finding {
	f := finding(model.Critical, "", "offsets of %s jumped over %s unconsumed messages", model.Label(drop.Queue), drop.Amount())
	f.Code = OffsetSkip
	because(f, "The offsets leapt past a standing backlog, and the consumers' own throughput did not rise. No call reports a reset, so this is an inference.")
	advise(f, "The skipped messages stay stored until retention deletes them. If the reset was a mistake, reset the offsets again (mqadmin resetOffsetByTime) to before the backlog began.")
	return f
}

// unplacedLosses reports counted loss that no queue accounts for.
func unplacedLosses(e *model.Estate, explained func(code string) bool) []*model.Finding {
	var found []*model.Finding
	for _, drop := range e.Losses.Tally {
		code, remedy := adviceFor(drop)
		if code == "" || drop.QueueID != "" || e.At.Sub(drop.Last) > ongoing || explained(code) && drop.Kind != model.Rejected {
			continue
		}
		f := finding(severityOf(drop.Fate), "", "%s messages dropped as %s", model.Count(float64(drop.Count)), model.Label(drop.Reason))
		f.Code, f.Subject, f.Terms = code, drop.Reason, drop.Terms()
		if drop.Publisher != "" {
			f.Publishers, f.Subject = []string{drop.Publisher}, drop.Reason+" "+drop.Publisher
			f.Summary += ", from " + model.Label(drop.Publisher)
		} else if explained(code) {
			continue
		}
		because(f, "The broker counted them, and the evidence does not single out a queue.")
		advise(f, "%s", remedy)
		found = append(found, f)
	}
	return found
}

func adviceFor(drop *model.Drop) (code, remedy string) {
	switch kind := drop.Kind; {
	case drop.Fate == model.Kept && (kind == model.Rejected || kind == model.RetryLimit):
		return DeadLetters, "Look for the dead-letter queue that grows; the x-death header of its messages names their origin."
	case drop.Fate == model.Kept:
		return "", ""
	case kind == model.Overflow:
		return QueueOverflow, "Look for queues at their limit, short-lived ones included."
	case kind == model.Expired:
		return MessagesExpired, "Look for a TTL on a queue or on single messages, and for consumers that are behind or away."
	case kind == model.NotStored:
		return QoS0NotStored, storingAdvice
	case kind == model.Rejected || kind == model.RetryLimit:
		return MessagesRejected, "The broker's log names the client. Check its rights (ACL), its QoS 2 window (mqtt.max_awaiting_rel), its message size, and what its handler rejects."
	default:
		return "", ""
	}
}
