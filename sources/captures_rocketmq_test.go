package sources_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"mqtriage/model/text"
	"mqtriage/sources"
	"mqtriage/sources/rocketmq/remoting"
)

type exchange struct {
	Poll, Code, ReplyCode int
	AtMs                  int64
	To, Body, Remark      string
	ReplyHex              string
	Ext                   map[string]string
}

type offsets struct{ BrokerOffset, ConsumerOffset, MinOffset, MaxOffset int64 }

type queueKey struct {
	BrokerName, Topic string
	QueueID           int `json:"queueId"`
}

// rocketReel answers from a capture. That has each group's progress (208) in every
// poll, so the requests that mqtriage sends in its place (43, 202) are worked out from it.
type rocketReel struct {
	*reel
	exchanges []exchange
	group     string
	addresses map[string]string // of the listeners, by broker
}

func offsetTable(body string) map[queueKey]offsets {
	table := map[queueKey]offsets{}
	valid := must(remoting.ToJSON([]byte(body)))
	for key, value := range parse[struct{ OffsetTable map[string]offsets }](valid).OffsetTable {
		table[parse[queueKey]([]byte(key))] = value
	}
	return table
}

// known merges what the capture has shown of each queue up to a poll.
func (r *rocketReel) known(poll int) map[queueKey]offsets {
	all := map[queueKey]offsets{}
	for _, e := range r.exchanges {
		if e.Poll > poll || e.ReplyCode != 0 || e.Code != 208 && e.Code != 202 {
			continue
		}
		for key, o := range offsetTable(e.Body) {
			was := all[key]
			if e.Code == 208 {
				was.ConsumerOffset, was.MaxOffset = o.ConsumerOffset, o.BrokerOffset
			} else {
				was.MinOffset, was.MaxOffset = o.MinOffset, o.MaxOffset
			}
			all[key] = was
		}
	}
	return all
}

func (r *rocketReel) answer(broker string, request *remoting.Frame) *remoting.Frame {
	poll := int(r.at.Load()) + 1
	committed, topics, stored := map[string]map[int]int64{}, map[string]map[string]int{}, map[string]offsets{}
	for key, o := range r.known(poll) {
		if key.BrokerName != broker {
			continue
		}
		count := max(key.QueueID+1, topics[key.Topic]["readQueueNums"])
		topics[key.Topic] = map[string]int{"perm": 6, "readQueueNums": count, "writeQueueNums": count}
		if pair := key.Topic + "@" + r.group; !strings.HasPrefix(key.Topic, "%DLQ%") &&
			!strings.Contains(r.group, "broadcast") {
			committed[pair] = maps.Collect(maps.All(committed[pair]))
			committed[pair][key.QueueID] = o.ConsumerOffset
		}
		if key.Topic == request.Fields["topic"] {
			stored[fmt.Sprintf(`{"brokerName":%q,"queueId":%d,"topic":%q}`, broker, key.QueueID, key.Topic)] = o
		}
	}
	reply := func(name string, table any) *remoting.Frame {
		words := string(must(json.Marshal(map[string]any{name: table})))
		return &remoting.Frame{
			Body: []byte(strings.NewReplacer(`"MinOffset"`, `"minOffset"`, `"MaxOffset"`, `"maxOffset"`).Replace(words)),
		}
	}
	switch remoting.Request(request.Code) {
	case remoting.ClusterInfo:
		brokers := map[string]any{}
		for name, address := range r.addresses {
			brokers[name] = map[string]any{"brokerAddrs": map[int]string{0: address}}
		}
		return reply("brokerAddrTable", brokers)
	case remoting.AllOffsets:
		return reply("offsetTable", committed)
	case remoting.TopicConfigs:
		return reply("topicConfigTable", topics)
	case remoting.AllGroups:
		return reply("subscriptionGroupTable", map[string]struct{}{r.group: {}})
	case remoting.TopicOffsets:
		return reply("offsetTable", stored)
	}
	for _, e := range slices.Backward(r.exchanges) {
		if e.Poll <= poll && e.Code == request.Code && e.Ext["clientId"] == request.Fields["clientId"] {
			return &remoting.Frame{Code: e.ReplyCode, Remark: e.Remark, Body: []byte(e.Body)}
		}
	}
	return &remoting.Frame{Code: remoting.Failed}
}

func replayRocket(t *testing.T, scenario string, adjust ...func(*sources.Settings)) *rig {
	r := &rocketReel{reel: &reel{}, addresses: map[string]string{}}
	for _, line := range openCapture(t, "rocketmq-4.9.8", scenario).lines("polls.jsonl") {
		e := parse[exchange](line)
		if r.exchanges, r.group = append(r.exchanges, e), cmp.Or(r.group, e.Ext["consumerGroup"]); e.Poll > len(r.moments) {
			r.moments = append(r.moments, time.UnixMilli(e.AtMs))
		}
	}
	listeners := map[string]net.Listener{}
	for key := range r.known(len(r.moments)) {
		if listeners[key.BrokerName] == nil {
			listeners[key.BrokerName] = must(net.Listen("tcp", "127.0.0.1:0"))
			r.addresses[key.BrokerName] = listeners[key.BrokerName].Addr().String()
		}
	}
	url := ""
	for broker, listener := range listeners {
		url = "rocketmq://" + r.addresses[broker]
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go func() {
					for request, err := remoting.ReadFrame(conn); err == nil; request, err = remoting.ReadFrame(conn) {
						reply := r.answer(broker, request)
						reply.Opaque, reply.Flag = request.Opaque, remoting.ReplyFlag
						_ = reply.Write(conn)
					}
				}()
			}
		}()
	}
	return newRig(t, url, r.reel, adjust...).until(r.length())
}

func TestRocketMQCaptures(t *testing.T) {
	twin, b := []string{"172.17.0.1@1"}, []string{"172.17.0.1@b"}
	atOnce := time.Nanosecond
	for scenario, want := range map[string]verdict{
		"healthy": {}, "go-healthy": {}, "broadcast": {}, "broadcast-default": {}, "burst": {},
		"dup-id": {code: "duplicate-client-id", culprits: twin, by: atOnce}, "go-dup-id": {code: "duplicate-client-id",
			culprits: twin, by: atOnce},
		"dup-id-partial":             {code: "duplicate-client-id", culprits: twin, by: atOnce},
		"dup-id-partial-two-brokers": {code: "duplicate-client-id", culprits: twin, by: atOnce},
		"slow":                       {code: "backlog-growing/slow-consumers"},
		"one-slow":                   {code: "consumer-skew/slow-member", culprits: b},
		"offline":                    {code: "no-consumer"},
		"frozen": {code: "stuck-consumer/unresponsive", also: []string{"unowned-queue",
			"backlog-growing"}},
		"idle":          {code: "idle-consumers", culprits: []string{"172.17.0.1@c"}},
		"mixed-topics":  {code: "mixed-subscriptions/topics"},
		"mixed-tags":    {code: "mixed-subscriptions/tags"},
		"stuck":         {code: "stuck-consumer/pinned-offset", culprits: []string{"172.17.0.1@a"}},
		"stuck-orderly": {code: "stuck-consumer/pinned-offset", culprits: []string{"172.17.0.1@a"}},
		"late-start":    {code: "stuck-consumer/pinned-offset", culprits: []string{"172.17.0.1@a"}},
		"dlq":           {code: "dead-letters", also: []string{"redelivery-loop"}},
		"go-dlq":        {code: "dead-letters", also: []string{"redelivery-loop"}},
		"reset":         {code: "offset-skip", also: []string{"backlog-growing"}},
		"go-reset":      {code: "offset-skip", also: []string{"backlog-growing"}},
		"expired":       {code: "messages-expired", also: []string{"no-consumer"}},
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			r := replayRocket(t, scenario)
			r.expect(want)
			truth := map[string]float64{"reset": 1700, "go-reset": 1700, "expired": 4 * 688}[scenario]
			if lost := float64(r.estate().Losses.Totals.Lost); lost < 0.7*truth ||
				lost > truth*map[bool]float64{true: 1, false: 1.3}[scenario == "expired"] {
				t.Errorf("lost %v, truly %v", lost, truth)
			}
		})
	}
}

func TestRocketMQOrphansAndRates(t *testing.T) {
	for scenario, orphans := range map[string]string{"dup-id": "3-7", "dup-id-partial": "3-5",
		"dup-id-partial-two-brokers": "broker-a:6-7, broker-b:0-2"} {
		q := replayRocket(t, scenario).estate().Queues[0]
		if got := q.PartitionNames(q.Orphans()); got != orphans || len(q.Consumers) != 3 {
			t.Errorf("%s: %d consumers, orphans %q", scenario, len(q.Consumers), got)
		}
	}
	// The broker's own consumeTps reads 40 here.
	if flow := replayRocket(t, "slow").estate().Queues[0].Flow; text.Rate(flow.In.Float()) != "40" ||
		flow.Out.Float() < 8 ||
		flow.Out.Float() > 12 {
		t.Errorf("40/s were sent and 10/s finished, not %v and %v", flow.In.Float(), flow.Out.Float())
	}
	if depth := replayRocket(t, "broadcast", probing(sources.ProbeAll)).estate().Queues[0].Depth.Float(); !(depth < 400) {
		t.Errorf("a broadcast group that keeps up shows a backlog of %v", depth)
	}
}
