//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

func TestRealEMQXIncidents(t *testing.T) {
	e := givenEMQX(t)
	e.set("max_mqueue_len", 300)
	pair := func(id string, rate int64) (publisher, subscriber *device) {
		subscriber = e.connect(&device{id: id, persistent: true}, "to/"+id)
		return e.stream("feeds-"+id, "to/"+id, 1, rate), subscriber
	}
	pool := func(name string, rate int64) (members []*device) {
		for i := range 3 {
			members = append(members, e.connect(&device{id: fmt.Sprint(name, "-", i), persistent: true}, "$share/g/"+name))
		}
		e.stream("feeds-"+name, name, 1, rate)
		return members
	}
	pair("healthy", 40)
	pool("even", 60)
	slowFeed, slow := pair("slow", 60)
	awayFeed, away := pair("away", 5)
	_, stuck := pair("stuck", 4)
	_, twin := pair("twin", 1)
	stray := e.stream("stray", "too/healthy", 1, 0)
	lagging, leaving := pool("lagging", 30)[1], pool("leaving", 9)[1]
	incidents := []*incident{
		{name: "healthy"}, {name: "$share/g/even"},
		{
			name: "slow", code: "queue-overflow", culprits: []string{"slow"}, also: []string{"backlog-growing"},
			reason: "queue_full", lost: func() int64 { return slowFeed.sent.Load() - slow.received.Load() },
			fault: func() { slow.work.Store(50) }, cure: func() { slowFeed.stop(); slow.work.Store(0) },
		},
		{
			name: "away", code: "offline-session", culprits: []string{"away"}, fault: func() { away.leave() },
			cure: awayFeed.stop,
		},
		{
			name: "stuck", code: "stuck-consumer/no-acks", culprits: []string{"stuck"},
			also: []string{"backlog-growing", "queue-overflow"}, later: 8 * time.Second,
			fault: func() { stuck.hangs.Store(true) },
		},
		{
			name: "twin", code: "duplicate-client-id",
			fault: func() { pace(t, func() float64 { return 1 }, func() { e.connect(twin) }) },
		},
		{
			name: "stray", code: "no-subscriber", reason: "no_subscribers", lost: stray.sent.Load,
			fault: func() { stray.rate.Store(10) }, cure: stray.stop,
		},
		{
			name: "$share/g/lagging", code: "consumer-skew/slow-member", culprits: []string{"lagging-1"},
			fault: func() { lagging.work.Store(250) },
		},
		{
			name: "$share/g/leaving", code: "consumer-skew/offline-member", culprits: []string{"leaving-1"},
			fault: func() { leaving.leave() },
		},
	}
	play(t, append(e.plain(), "--events"), 32*time.Second, 55*time.Second, 6*time.Second, 50*time.Second, incidents)
}

func TestRealEMQXRemedies(t *testing.T) {
	quickRows := func(t *testing.T) (*realEMQX, *tail) {
		e := givenEMQX(t)
		e.set("idle_timeout", "3s")
		return e, startTail(t, append(e.plain(), "--interval", "1s")...)
	}
	t.Run("a clean start hands an offline member's backlog over, and a kick does not", func(t *testing.T) {
		e, watch := quickRows(t)
		peer := e.connect(&device{id: "peer"}, "$share/g/t")
		for _, id := range []string{"gone", "kicked"} {
			e.connect(&device{id: id, persistent: true}, "$share/g/t").leave()
		}
		publisher := e.stream("publisher", "t", 1, 15)
		watch.await(t, "Type:finding", "offline-member").advises(t, "connect once under its id with clean session on",
			"Do not kick it")
		publisher.stop()
		time.Sleep(time.Second)
		doomed := read[struct {
			Queued int64 `json:"mqueue_len"`
		}](e, "/clients/kicked").Queued
		shell(t, nil, "emqx ctl clients kick kicked")
		e.connect(&device{id: "gone"}).leave()
		watch.await(t, "Type:cleared", "offline-member")
		if missing := publisher.sent.Load() - peer.received.Load(); doomed == 0 || missing != doomed {
			t.Errorf("%d never arrived, and the kicked member had %d", missing, doomed)
		}
	})
	t.Run("abandoned sessions", func(t *testing.T) {
		e, watch := quickRows(t)
		for i := range 4 {
			e.connect(&device{id: fmt.Sprintf("my app's_%x", 0x9e3779b9*uint32(i+1)|1<<31), persistent: true}, "t").leave()
			time.Sleep(150 * time.Millisecond)
		}
		e.connect(&device{id: "publisher"}).publish("t", 1, 5)
		watch.await(t, "Type:finding", "random-client-ids")
		found := run(append(e.plain(), "--format", "json")...).report(t).Findings[0]
		found.advises(t, "Removing 4 abandoned sessions discards the 20 messages").follow(t, nil)
		watch.await(t, "Type:cleared", "random-client-ids")
	})
	t.Run("storing QoS 0 takes a new session", func(t *testing.T) {
		e, watch := quickRows(t)
		e.set("mqueue_store_qos0", false)
		tablet := e.connect(&device{id: "tablet", persistent: true}, "t").leave()
		e.stream("publisher", "t", 0, 10)
		watch.await(t, "Type:finding", "qos0-not-stored").advises(t, "mqtt.mqueue_store_qos0 = true",
			"only when that is made anew")
		e.set("mqueue_store_qos0", true)
		e.connect(tablet).leave()
		before := e.counter("delivery.dropped.qos0_msg")
		eventually(t, func() bool { return e.counter("delivery.dropped.qos0_msg") > before+5 },
			func() string { return "the setting reached an old session" })
		e.connect(&device{id: "tablet"}).leave()
		e.connect(tablet, "t").leave()
		watch.await(t, "Type:cleared", "qos0-not-stored")
	})
	t.Run("a longer queue takes a new session", func(t *testing.T) {
		e, watch := quickRows(t)
		e.set("max_mqueue_len", 20)
		reader := &device{id: "reader"}
		reader.work.Store(200)
		e.connect(reader, "t")
		e.stream("publisher", "t", 1, 30)
		watch.await(t, "Type:finding", "queue-overflow").advises(t, "mqtt.max_mqueue_len", "only for new sessions")
		e.set("max_mqueue_len", 100_000)
		before := e.counter("delivery.dropped.queue_full")
		eventually(t, func() bool { return e.counter("delivery.dropped.queue_full") > before+50 },
			func() string { return "the setting reached an old session" })
		e.connect(reader.leave(), "t")
		watch.await(t, "Type:cleared", "queue-overflow")
	})
	t.Run("round robin", func(t *testing.T) {
		e := givenEMQX(t)
		e.set("shared_subscription_strategy", "sticky")
		e.set("idle_timeout", "3s")
		watch := startTail(t, e.plain()...)
		for i := range 3 {
			e.connect(&device{id: fmt.Sprint("member-", i)}, "$share/g/t")
		}
		e.stream("publisher", "t", 1, 40)
		watch.await(t, "Type:finding", "Cause:strategy").advises(t, "mqtt.shared_subscription_strategy to round_robin")
		e.set("shared_subscription_strategy", "round_robin")
		watch.await(t, "Type:cleared", "Cause:strategy")
	})
}

func TestRealEMQXKeyFromTheManual(t *testing.T) {
	e := givenEMQX(t)
	values := strings.NewReplacer("http://iot:18083", e.target.Base(), "DASHBOARD_PASSWORD",
		os.Getenv("E2E_EMQX_ADMIN_PASSWORD"))
	out := shell(t, nil, values.Replace(manualCommands(t, "api_key")))
	t.Cleanup(func() {
		shell(t, nil, values.Replace(strings.SplitAfter(manualCommands(t, "api_key"), ")\n")[0])+
			`curl -sf -X `+http.MethodDelete+` -H "Authorization: Bearer $token" `+e.target.Base()+"/api/v5/api_key/mqtriage")
	})
	key := parse[struct {
		Key    string `json:"api_key"`
		Secret string `json:"api_secret"`
	}](t, out)
	e.connect(&device{id: "reader"}, "t")
	run("MQTRIAGE_PASSWORD="+key.Secret, "list", "emqx://"+key.Key+"@"+e.target.Hosts[0]).says(t, 0, "  ok", "reader")
}
