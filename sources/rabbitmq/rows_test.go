package rabbitmq

import (
	"testing"

	"mqtriage/model"
	"mqtriage/sources"
)

func TestWhatAQueuesSettingsMean(t *testing.T) {
	const conflicting = `"arguments": {"x-overflow": "reject-publish"}, "effective_policy_definition": {"overflow": ` +
		`"drop-head"}`
	for reply, want := range map[string]struct{ refuses, down bool }{
		`"type": "classic", ` + conflicting:                                    {refuses: true},
		`"type": "quorum", ` + conflicting:                                     {},
		`"type": "classic", "arguments": {"x-overflow": "reject-publish-dlx"}`: {refuses: true},
		`"type": "quorum", "arguments": {"x-overflow": "reject-publish-dlx"}`:  {},
		`"type": "quorum", "state": "minority"`:                                {down: true},
	} {
		q, err := sources.Decode[queue]([]byte("{" + reply + "}"))
		if row := briefRow(&q); err != nil || row.Refuses != want.refuses || row.Down != want.down {
			t.Errorf("%s: %+v, %v", reply, row.QueueInfo, err)
		}
	}
}

func TestAnMQTTDevicesDeliveriesAreUnknownWhereTheBrokerDoesNotCountThem(t *testing.T) {
	for version, counted := range map[string]bool{"3.10.8": true, "4.2.5": false} {
		p := &poll{Source: &Source{}, overview: overview{Version: version, RatesMode: "basic"}}
		row := p.row(&queue{Name: "mqtt-subscription-dev-1qos1", Consumers: model.Of(0)}, true)
		if row.Out.Known() != counted {
			t.Errorf("%s: %+v", version, row.QueueFigures)
		}
	}
}
