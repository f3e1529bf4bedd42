package sources_test

import (
	"net/http"
	"testing"
	"time"

	"mqtriage/model"
	"mqtriage/sources/demo"
)

// What was known must not be unlearned because a later read failed.

// failing makes one path of a simulator answer 502, from some time on.
func failing(world *demo.World, from time.Duration, path string) {
	world.At(from, func() {
		world.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == path {
				w.WriteHeader(http.StatusBadGateway)
			}
			return r.URL.Path == path
		}
	})
}

func TestAFailedReadClearsNoAlarm(t *testing.T) {
	clock := longAgo()
	b := busyRabbit(clock)
	b.DiskAlarm = true
	failing(b.World, 20*time.Second, "/api/nodes")
	launch(t, b)
	r := newRig(t, b.URL, clock).until(80 * time.Second)
	if r.told("nodes cannot be listed"); len(r.estate().Findings) == 0 || r.estate().Findings[0].Cause != model.LowDisk {
		t.Errorf("%+v", r.estate().Findings)
	}
}

func TestLossIsInferredOnceItsCounterStopsAnswering(t *testing.T) {
	clock := longAgo()
	b := busyRabbit(clock)
	failing(b.World, 20*time.Second, "/metrics")
	b.At(40*time.Second, func() { b.Queues[0].MaxLength, b.Queues[0].Rate = 100, 300 })
	launch(t, b)
	r := newRig(t, b.URL, clock).until(100 * time.Second)
	var truth int64
	b.Do(func() { truth = int64(b.Queues[0].Gone) })
	if lost := r.estate().Losses.Totals.Lost; !r.estate().Broker.PartialLoss || lost < truth/2 || lost > truth ||
		truth == 0 {
		t.Errorf("truly %d, and reported %d", truth, lost)
	}
}
