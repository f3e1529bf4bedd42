package sources_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"mqtriage/sources/demo"
)

// spread draws evenly over the orders of magnitude.
func (v *variation) spread(low, high float64) float64 {
	return math.Exp(v.between(math.Log(low), math.Log(high)))
}

// load is traffic from a trickle to a flood, and the speed at which each of a crew keeps up with its peaks.
func (v *variation) load(crew int) (traffic demo.Traffic, speed float64) {
	traffic = demo.Traffic{Rate: v.spread(0.1, 1500), Swell: v.between(0, 0.6)}
	return traffic, max(0.02, traffic.Rate*(1+traffic.Swell)*v.spread(1.1, 10)/float64(crew))
}

// Whatever its size and pace, a crew that keeps up deserves no warning.
func TestHealthyShapesRaiseNothing(t *testing.T) {
	const shapes = 12
	healthy := func(v *variation, broker simulator, url *string) staged {
		launch(v.t, broker)
		return staged{url: *url, within: 2 * time.Minute}
	}
	vary(t, "rabbitmq", func(v *variation) staged {
		r := demo.NewRabbit(v.clock)
		for range shapes {
			crew, prefetch := int(v.spread(1, 30)), []int{0, 1, 10, 250}[v.IntN(4)]
			traffic, speed := v.load(crew)
			r.Queues = append(
				r.Queues,
				&demo.Queue{
					Name: fmt.Sprint(traffic, crew, speed, prefetch), Traffic: traffic,
					Workers: demo.Workers(crew, demo.Worker{Tag: "w", Speed: speed, Prefetch: prefetch}),
				},
			)
		}
		return healthy(v, r, &r.URL)
	})
	vary(t, "rocketmq", func(v *variation) staged {
		r := demo.NewRocket(v.clock)
		for range shapes {
			crew, queues := int(v.spread(1, 12)), []int{1, 4, 8, 16}[v.IntN(4)]
			traffic, speed := v.load(1)
			var clients []*demo.Client
			for i := range crew { // each can do the largest share
				clients = append(clients,
					&demo.Client{ID: fmt.Sprint("c", i), Speed: speed * math.Ceil(float64(queues)/float64(crew)) / float64(queues)})
			}
			name := fmt.Sprint(traffic, crew, speed, queues)
			r.Add(name, &demo.Topic{Name: name, Queues: queues, Traffic: traffic}, clients...)
		}
		return healthy(v, r, &r.URL)
	})
	vary(t, "emqx", func(v *variation) staged {
		e := demo.NewEMQX(v.clock)
		for shape := range shapes {
			crew, topic := int(v.spread(1, 6)), fmt.Sprint("t/", shape)
			traffic, speed := v.load(crew)
			e.Flows = append(e.Flows, &demo.Flow{Publisher: "p", Topic: topic, Traffic: traffic})
			if crew > 1 {
				topic = "$share/g/" + topic
			}
			for i := range crew {
				e.Connect(&demo.Session{ID: fmt.Sprint(traffic, crew, speed, i), Topics: []string{topic}, Speed: speed})
			}
		}
		return healthy(v, e, &e.URL)
	})
}
