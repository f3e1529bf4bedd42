//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

const sampleEvent = `{"username":"bi","topic":"telemetry/raw","timestamp":1798909008163,"reason":"queue_full",` +
	`"qos":1,"publish_received_at":1798908999116,"payload_bytes":100,` +
	`"node":"emqx@127.0.0.1","id":"0006641923E02502F4830000036100FA","from_username":"undefined",` +
	`"from_clientid":"gateway-1","event":"delivery.dropped","clientid":"analytics-1"}`

func TestMosquittoFeedSurvivesARestart(t *testing.T) {
	t.Parallel()
	port := freePorts(1)
	config := write(t, t.TempDir()+"/conf", fmt.Sprintf("listener %d 127.0.0.1\nallow_anonymous true\n", port))
	broker := start(t, nil, "mosquitto", "-c", config).await(t, "running")
	e := simulatedEMQX(t)
	e.Do(func() { e.Flows = nil })
	watch := startTail(t, "emqx://"+login+address(e.URL)+"?mqtt=mqtt://"+loopback(port), "--events-topic", "ops/drops")
	watch.await(t, "State:ok")
	for round := range 2 {
		publisher := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + loopback(port)).SetAutoReconnect(false))
		publisher.Connect().Wait()
		publisher.Publish("ops/drops", 1, false, sampleEvent).Wait()
		watch.await(t, "Type:drop", "Certainty:event", "Count:1")
		if round == 0 {
			broker.kill()
			watch.await(t, "gap in the feed")
			broker = start(t, nil, "mosquitto", "-c", config).await(t, "running")
			watch.await(t, "the feed is back")
		}
	}
}

// pane is the program in a real tmux.
type pane struct {
	testing.TB
	socket string
}

func openPane(tb testing.TB, width, height int, args ...string) *pane {
	p := &pane{tb, tb.TempDir() + "/tmux"}
	p.tmux(append([]string{"new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height)}, args...)...)
	tb.Cleanup(func() { p.tmux("kill-server") })
	return p
}

func (p *pane) tmux(args ...string) string {
	cmd := exec.Command("tmux", append([]string{"-u", "-S", p.socket}, args...)...)
	cmd.Env, cmd.Dir = command().Env, home
	out, _ := cmd.CombinedOutput()
	return string(out)
}

func (p *pane) keys(keys ...string) *pane {
	p.tmux(append([]string{"send-keys"}, keys...)...)
	return p
}

func (p *pane) shows(texts ...string) *pane {
	p.Helper()
	eventually(
		p,
		func() bool { return holds(p.tmux("capture-pane", "-p"), texts...) },
		func() string { return strings.Join(texts, ", ") + " is not in\n" + p.tmux("capture-pane", "-p") },
	)
	return p
}

func TestMultiplexers(t *testing.T) {
	t.Parallel()
	for _, program := range [][]string{{binary, "demo"}, {"screen", "-U", "-c", "/dev/null", binary, "demo"}} {
		p := openPane(t, 80, 24, program...).shows("3 processes share", "worker-4 holds", "█", "q quit")
		p.keys("t", "resize", "Enter").shows("hoarding").keys("Enter").shows("What to do")
		if program[0] == binary {
			p.tmux("set", "-g", "set-clipboard", "on")
			p.keys("y").shows("sent to the clipboard")
			eventually(t, func() bool { return strings.Contains(p.tmux("show-buffer"), "basicQos") },
				func() string { return "nothing was copied" })
		}
		p.keys("q")
	}
}

// The three incidents on one screen, each followed to its cure.
func TestAllThreeBrokersOnOneScreen(t *testing.T) {
	t.Parallel()
	rabbit, rocket, iot := startRabbit(t, installed(t, "RABBITMQ")[0], 1, "")[0], newRocket(t,
		installed(t, "ROCKETMQ")[0]), simulatedEMQX(
		t,
	)
	rocket.addMaster("timerWheelEnable=false")
	rocket.topic("orders", 8, 40)
	var twins []*process
	for range 3 {
		twins = append(twins, rocket.consumerProcess("billing", "orders", "1"))
	}
	resize := rabbit.queue(t, "resize", 20, nil)
	hoarder := resize.join(&rabbitWorker{tag: "c4"}, 100)
	resize.publish(2000)
	time.Sleep(time.Second)
	resize.crew(3, 10, 5)

	args := []string{binary, "jobs=" + rabbit.url("guest:guest"), "pay=" + rocket.url(), "iot=" + iot.URL, "--events"}
	if *keepRecordings != "" {
		args = append(args, "--record", *keepRecordings+time.Now().Format("/three-150405.mqrec"))
	}
	p := openPane(
		t,
		80,
		24,
		args...).shows(
		"3 processes share ClientId",
		"queues 3-7 have no owner",
		"c4 holds",
		"3 peers starve",
		"analytics-1 acks 20/s of 200/s",
		"queue_full",
	)
	t.Log("\n" + p.tmux("capture-pane", "-p"))
	// The hoarder works 10/s, and its peers get a quarter of 20/s each.
	p.keys("t", "resize", "Enter").shows("hoarding", " 10   40%", "  5   20%", "-analytics", "-billing", "-queue_full")
	t.Log("\n" + p.tmux("capture-pane", "-p"))
	check(t, hoarder.channel.Close())
	p.shows("-c4 holds").keys("Escape").shows("analytics-1").keys(
		"c",
		"analytics",
		"Enter",
	).shows("queue_full", "-resize", "-billing")
	iot.Do(func() { iot.Flows[0].Rate = 5 })
	p.shows("-✖").keys("Escape").shows("billing").keys("t", "orders", "Enter").shows("twin", "-resize")
	for i, twin := range twins {
		twin.kill()
		rocket.consumerProcess("billing", "orders", fmt.Sprint("unique-", i))
	}
	p.shows("-share ClientId", "unique-2").keys("w").shows("SAVED").keys("q")
	awaitRules(t, iot, 0)
}

// Half an hour of healthy, bursty traffic on real brokers.
func TestSoakHealthy(t *testing.T) {
	t.Parallel()
	rabbit, rocket := startRabbit(t, installed(t, "RABBITMQ")[0], 1, "")[0], newRocket(t, installed(t, "ROCKETMQ")[0])
	rocket.addMaster("timerWheelEnable=false")
	healthyRabbitQueues(t, rabbit)
	topic, turn := rocket.topic("orders", 8, 20), 0
	for _, c := range rocket.consumers("billing", "orders", 2) {
		c.work.Store(20)
	}
	pace(t, func() float64 { return 1.0 / 47 }, func() {
		topic.rate.Store(150)
		time.AfterFunc(time.Duration(2+turn%4)*time.Second, func() { topic.rate.Store(20) })
		if turn++; turn%3 == 0 {
			visitor := consume(rocket.nameServer, "billing", "orders", fmt.Sprint("visitor-", turn))
			time.AfterFunc(time.Duration(10+turn%5*20)*time.Second, func() { _ = visitor.Shutdown() })
		}
	})
	time.Sleep(10 * time.Second)
	args := []string{"check", "--for", "30m", rabbit.url("guest:guest"), rocket.url()}
	if *keepRecordings != "" {
		args = append(args, "--record", *keepRecordings+time.Now().Format("/healthy-150405.mqrec"))
	}
	t.Log(run(args...).says(t, 0, "OK: no warning", "lost 0 since").out)
}
