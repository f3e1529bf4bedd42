//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// startFeed waits until the monitor has installed its rule, or refused to.
func (e *realEMQX) startFeed(source []string, more ...string) *tail {
	watch := startTail(e.tb, slices.Concat(source, more, []string{"--events", "--interval", "1s"})...)
	watch.await(e.tb, "Type:source")
	return watch
}

// The cells are those of the matrix in which the first design of the feed ran away.
func TestRealEMQXLoopMatrix(t *testing.T) {
	const delivered, acked = `"$events/message_delivered"`, `"$events/message_acked"`
	const dropped, evicted = `"$events/message_dropped"`, `"$events/delivery_dropped"`
	foreign := []string{
		delivered, acked, dropped, evicted, strings.Join([]string{delivered, acked, dropped, evicted}, ", "), `"#"`,
		`"$events/#"`, `"$mqtriage/#"`,
	}
	givenEMQX(t).set("max_mqueue_len", 100)
	cells, most := 0, int64(0)
	for _, from := range foreign {
		for _, target := range []string{"unread", "full of the rule's", "full of a client's", "connected"} {
			for _, order := range []string{"before", "after"} {
				for _, monitor := range []string{"alive", "cut off", "killed"} {
					for _, route := range []string{"plain", "mqtt"} {
						t.Run(fmt.Sprint(from, ", ", target, ", ", order, ", ", monitor, ", ", route), func(t *testing.T) {
							cells, most = cells+1, max(most, loopCell(t, from, target, order, monitor, route))
						})
					}
				}
			}
		}
	}
	t.Logf("%d cells; at most %d feed messages in one", cells, most)
}

// loopCell makes two real drops beside another rule, and returns how many messages the feed published.
func loopCell(t *testing.T, from, target, order, monitor, route string) int64 {
	e := givenEMQX(t)
	publisher := e.connect(&device{id: "publisher"})
	e.connect(&device{id: "away", persistent: true}, "q").leave()
	publisher.publish("q", 1, 100)
	switch target {
	case "connected":
		e.connect(&device{id: "auditor"}, "audit")
	case "full of a client's":
		e.connect(&device{id: "auditor", persistent: true}, "audit").leave()
		publisher.publish("audit", 1, 100)
	case "full of the rule's":
		e.connect(&device{id: "auditor", persistent: true}, "audit").leave()
		e.addRule(`"fill"`)
		publisher.publish("fill", 1, 100)
		e.call(http.MethodDelete, "/rules/theirs", nil)
	}
	if order == "before" {
		e.addRule(from)
	}
	watch := e.startFeed(map[string][]string{"plain": e.plain(), "mqtt": e.withListener()}[route])
	defer watch.stop(syscall.SIGKILL)
	dormant := from == `"$events/#"` && !e.atLeast("5.10")
	if installed := e.feedRule().ID != ""; installed == (dormant && order == "before") {
		t.Fatalf("installed: %t, after %+v", installed, watch.all())
	}
	switch monitor {
	case "cut off": // its connection stays open, and it reads and does nothing
		check(t, watch.Process.Signal(syscall.SIGSTOP))
	case "killed":
		watch.stop(syscall.SIGKILL)
	}
	if order == "after" {
		e.addRule(from)
	}
	// What neither the publisher nor the other rule has published is the feed's.
	feedMessages := func() int64 {
		all := e.counter("messages.publish")
		return all - publisher.sent.Load() - int64(
			read[struct{ Metrics map[string]float64 }](e, "/rules/theirs/metrics").Metrics["actions.success"],
		)
	}
	before, sentBefore := feedMessages(), publisher.sent.Load()
	publisher.publish("nobody", 1, 1)
	publisher.publish("q", 1, 1)
	for quiet, last, began := 0, int64(-1), time.Now(); quiet < 2; time.Sleep(100 * time.Millisecond) {
		if now := e.counter("messages.publish"); now == last {
			quiet++
		} else if quiet, last = 0, now; time.Since(began) > 10*time.Second {
			t.Fatal("messages are still going round")
		}
	}
	published := feedMessages() - before
	if published > 200 || publisher.cutOff.Load() || publisher.sent.Load() != sentBefore+2 {
		t.Errorf("%d feed messages; the publisher was cut off: %t", published, publisher.cutOff.Load())
	}
	if monitor == "alive" && from != `"#"` {
		eventually(
			t,
			func() bool { r := e.feedRule(); return len(r.Actions) == 0 && (r.ID == "") == dormant },
			func() string { return "the rule was left as it was" },
		)
	}
	return published
}

func eachRoute(t *testing.T, test func(t *testing.T, e *realEMQX, source []string)) {
	t.Run("plain", func(t *testing.T) { e := givenEMQX(t); test(t, e, e.plain()) })
	t.Run("mqtt", func(t *testing.T) { e := givenEMQX(t); test(t, e, e.withListener()) })
}

// checkWhile runs check with the feed, and acts once that is up.
func (e *realEMQX) checkWhile(args []string, period string, act func()) report {
	done := make(chan result)
	go func() {
		done <- run(append([]string{"check", "--events", "--format", "json", "--for", period}, args...)...)
	}()
	eventually(e.tb, func() bool { return e.feedRule().ID != "" }, func() string { return "no rule came" })
	time.Sleep(time.Second) // until the first poll has read the counters
	act()
	verdict := (<-done).report(e.tb)
	if left := e.feedRule().ID; left != "" {
		e.tb.Error("left behind:", left)
	}
	return verdict
}

func (r report) count(test func(drop) bool) (total int64) {
	for _, d := range r.Drops {
		if test(d) {
			total += d.Count
		}
	}
	return total
}

// publishInvalidText uses a client id and a topic that are not UTF-8, which no library would send.
func (e *realEMQX) publishInvalidText() {
	const connect, publish = "\x10\x0e\x00\x04MQTT\x04\x02\x00\x3c\x00\x02d\xff", "\x30\x05\x00\x02t\xffx"
	conn := must(net.Dial("tcp", e.listeners[0]))
	e.tb.Cleanup(func() { _ = conn.Close() })
	must(io.WriteString(conn, connect+publish))
}

func TestRealEMQXFeedFilters(t *testing.T) {
	eachRoute(t, func(t *testing.T, e *realEMQX, source []string) {
		e.set("max_mqueue_len", 1)
		one, two := e.connect(&device{id: "dev-1", user: "Alice"}), e.connect(&device{id: "dev-2'"})
		e.connect(&device{id: "away", user: "Ürsula", persistent: true}, "q").leave()
		one.publish("q", 1, 1)
		for filter, want := range map[string]string{
			"--client=": "a/b/c q ÄÖ/x", "--client=!dev-1": "ÄÖ/x", "--client=alice": "a/b/c q", "--client=ürsula": "q",
			"--client=127.0.0.1": "a/b/c q ÄÖ/x", "--client=!127.0.0.1": "", "--client='": "ÄÖ/x",
			"--topic=äö": "ÄÖ/x", "--topic=A/+/#": "a/b/c", "--topic=!a/#": "q ÄÖ/x", "--topic=a*c": "a/b/c",
		} {
			verdict := e.checkWhile(append(source, filter), "2s", func() {
				// Drops that a node handles at the same instant can take one slot, which leaves one of them only counted.
				const apart = 100 * time.Millisecond
				one.publish("a/b/c", 1, 3)
				one.publish("q", 1, 3)
				time.Sleep(apart)
				two.publish("ÄÖ/x", 1, 3)
				time.Sleep(apart)
				e.publishInvalidText()
			})
			var topics []string
			for _, d := range verdict.Drops {
				if d.Certainty == "event" && d.Count == 3 {
					topics = append(topics, d.Topic)
				}
			}
			if slices.Sort(topics); strings.Join(topics, " ") != want || verdict.Sources[0].State != "ok" {
				t.Errorf("%s: %+v %+v", filter, verdict.Drops, verdict.Sources)
			}
		}
	})
}

func TestRealEMQXStormIsScaledAndItsTotalExact(t *testing.T) {
	eachRoute(t, func(t *testing.T, e *realEMQX, source []string) {
		publisher, before := e.connect(&device{id: "flood"}), e.counter("messages.publish")
		var took time.Duration
		verdict := e.checkWhile(source, "16s", func() {
			began := time.Now()
			for time.Since(began) < 9*time.Second {
				publisher.publish("nobody", 1, 400)
				time.Sleep(80 * time.Millisecond)
			}
			took = time.Since(began)
		})
		sent := publisher.sent.Load()
		all, named := verdict.count(func(drop) bool { return true }), verdict.count(
			func(d drop) bool { return d.Topic == "nobody" },
		)
		scaled, published := verdict.count(func(d drop) bool { return d.Estimate }), e.counter("messages.publish")-before-sent
		t.Logf("%d in %s: %d counted, %d named, %d of them scaled; the feed published %d", sent, took, all, named, scaled,
			published)
		if all != sent || named < sent*97/100 || scaled == 0 || float64(published) > 100*took.Seconds()+60 {
			t.Errorf("%+v", verdict.Drops)
		}
	})
}

func TestRealEMQXSaysWhichNodesAreHeard(t *testing.T) {
	e := givenEMQX(t)
	var publishers []*device
	for node := range e.listeners {
		publishers = append(publishers, e.connect(&device{id: fmt.Sprint("on-", node), node: node}))
	}
	heard := func(says string, nodes int, source ...string) {
		verdict := e.checkWhile(source, "3s", func() {
			for _, p := range publishers {
				p.publish("nobody", 1, 10)
			}
		})
		events, all := verdict.count(func(d drop) bool { return d.Certainty == "event" }), verdict.count(
			func(drop) bool { return true },
		)
		if !strings.Contains(fmt.Sprint(verdict.Sources[0].Notes), says) || events != int64(10*nodes) ||
			all != int64(10*len(publishers)) {
			t.Errorf("want %q: %+v %+v", says, verdict.Sources, verdict.Drops)
		}
	}
	pulled := map[bool]string{true: "over HTTP, and hears every node", false: "hears only"}[len(publishers) == 1]
	heard("hears every node", len(publishers), e.plain()...)
	heard(pulled, 1, e.url+"?mqtt="+loopback(freePorts(1)))
	e.addRule(`"$events/message_acked"`)
	heard(pulled, 1, e.withListener()...)
	if e.wipe(); e.atLeast("6.0") {
		e.set("client_attrs_init", []map[string]string{{"expression": "username", "set_as_attr": "tns"}})
		tenant := e.connect(&device{id: "tenant", user: "acme"})
		verdict := e.checkWhile(e.plain(), "3s", func() { tenant.publish("nobody", 1, 10) })
		if !strings.Contains(fmt.Sprint(verdict.Sources[0].Notes), "does not hear the clients of namespace acme") ||
			verdict.count(func(d drop) bool { return d.Certainty == "counted" }) != 10 {
			t.Errorf("%+v %+v", verdict.Sources, verdict.Drops)
		}
		e.call(http.MethodDelete, "/mt/ns/acme", nil)
	}
}
