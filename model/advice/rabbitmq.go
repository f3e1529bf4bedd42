package advice

import (
	"time"

	"mqtriage/model/diagnose"
	"mqtriage/model/text"
)

// RabbitMQ speaks AMQP.
var RabbitMQ = Dialect{entrance: "an exchange", background: rabbitBackground, phrases: map[diagnose.Deed]phrase{
	diagnose.LimitHolding: func(p *page, a diagnose.Action) {
		p.advise("Set its prefetch to about %d, as in channel.basicQos(%[1]d), before it starts consuming.", int(a.Amount))
	},
	diagnose.Disconnect: then(func(p *page, a diagnose.Action) {
		if name, fits := shellWords([]string{a.Consumer.Connection}); fits {
			pid := `"$(rabbitmqctl -s list_connections pid name | grep -Fw ` + name + ` | cut -f1)"`
			p.advise("%srabbitmqctl close_connection %s 'closed by hand'", CommandPrefix, pid)
		}
	}),
	diagnose.RaiseLimit: func(p *page, _ diagnose.Action) {
		p.advise("To buy time raise max-length or max-length-bytes: a policy can change now, " +
			"an x- argument needs the queue declared anew. A dead-letter exchange would keep what is evicted.")
		p.command("rabbitmqctl", "list_queues", "-p", p.Scope, "name", "policy", "arguments", "messages_ready")
	},
	diagnose.RaiseTTL: say("Or raise message-ttl, or add a dead-letter exchange to keep what expires. " +
		"If the TTL is intended, mute this finding."),
	diagnose.KeepQueue: say(
		"To outlive its connection and its node, a queue must be durable, and neither exclusive nor auto-delete. " +
			"If it was deleted on purpose, mute this finding.",
	),
	diagnose.KeepFailures: say(
		"Give the queue a dead-letter exchange, with a queue bound to it, so that failures are kept.",
	),
	diagnose.EndRetries: func(p *page, _ diagnose.Action) {
		p.advise("For a message that can never succeed, reject it without requeue " +
			"and give the queue a dead-letter exchange; without one, that discards it.")
		if p.LimitsRetries && p.atLeast("4.3") {
			p.advise("The delivery limit will not end this if the consumers use basic.nack: " +
				"from 4.3 only basic.reject and lost connections count.")
		}
	},
	diagnose.ReturnDeadLetters: say("They are kept only if a queue is bound to the dead-letter exchange. " +
		"Their x-death header says why each failed; fix that, then shovel them back."),
	diagnose.FindDeadLetters: then(say("The x-death header of its messages names their origin.")),
	diagnose.FixBinding: func(p *page, a diagnose.Action) {
		p.advise("Compare the publisher's routing key with the bindings. " +
			"An alternate exchange would keep such messages; the mandatory flag returns them.")
		if vhost := a.Names[0]; vhost != "" {
			p.command("rabbitmqctl", "list_bindings", "-p", vhost, "source_name", "routing_key", "destination_name")
		}
	},
	diagnose.FindPublisher: say("Look for short-lived publishers, and compare their routing keys with the bindings."),
	diagnose.FindRefusal:   say("Look in the consumers' logs for what they reject. A dead-letter exchange would keep it."),
}}

func rabbitBackground(p *page) {
	facts, silent := p.finding.Facts.(diagnose.NoAcks)
	if !silent || facts.Consumers[0].AckTimeout == 0 {
		return
	}
	first := facts.Consumers[0]
	timeout, left := text.Duration(first.AckTimeout), max(0, first.AckTimeout-p.silence(first))
	switch {
	case !p.atLeast("4.3"): // it checks once a minute
		p.because("The broker closes its channel after %s without an ack: in %s at the latest.",
			timeout, text.Duration(left+time.Minute))
	case p.Type == "quorum":
		p.because("The broker cancels the consumer after %s without an ack: in %s at the latest.",
			timeout, text.Duration(max(time.Second, left)))
	default:
		p.because("This kind of queue has no ack timeout from 4.3, so the broker will never take the messages back.")
	}
}
