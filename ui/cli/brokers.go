package cli

import (
	"mqtriage/model/advice"
	"mqtriage/sources"
	"mqtriage/sources/emqx"
	"mqtriage/sources/rabbitmq"
	"mqtriage/sources/rocketmq"
)

// Adapters and Dialects are the brokers that the program knows.
var Adapters, Dialects = wire(
	broker{emqx.Adapter, advice.EMQX},
	broker{rabbitmq.Adapter, advice.RabbitMQ},
	broker{rocketmq.Adapter, advice.RocketMQ},
)

type broker struct {
	adapter sources.Adapter
	dialect advice.Dialect
}

func wire(brokers ...broker) (adapters sources.Adapters, dialects advice.Dialects) {
	dialects = advice.Dialects{}
	for _, b := range brokers {
		adapters, dialects[b.adapter.Kind] = append(adapters, b.adapter), b.dialect
	}
	return adapters, dialects
}
