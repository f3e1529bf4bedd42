package rabbitmq

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mqtriage/model"
	"mqtriage/sources"
)

const (
	// A poll waits for a listener that has answered before; a new one may be firewalled.
	waitForKnown, waitForNew = 2 * time.Second, 400 * time.Millisecond
	retryListener            = time.Minute
)

var lossReasons = []model.LossClass{
	{Kind: model.Overflow, Reason: "maxlen"}, {Kind: model.Expired, Reason: "expired"},
	{Kind: model.Rejected, Reason: "rejected"}, {Kind: model.RetryLimit, Reason: "delivery_limit"},
}

// metrics reads the nodes' Prometheus listeners, which are sent no credentials.
type metrics struct {
	off       bool
	given     []string
	listeners map[string]*listener
	// clusterID is the permanent one, from a listener that matched by name.
	clusterID string
	// answered says that some listener has been believed.
	answered bool
}

type listener struct {
	api      *sources.API
	node     string // the one expected there; any, if the user gave the address
	tried    sources.Schedule
	pending  chan scrape
	last     scrape
	believed bool
	// rejectRate is per second, between its last two scrapes.
	rejectRate float64
}

type scrape struct {
	node, cluster, clusterID string
	losses                   map[model.LossClass]int64
	at                       model.Time
	took                     time.Duration
	err                      error
}

func (m *metrics) configure(settings *sources.Settings) error {
	m.listeners = map[string]*listener{}
	for _, text := range settings.Target.Query["prometheus"] {
		if text == "off" {
			m.off = true
			continue
		}
		if !strings.Contains(text, "://") {
			text = "http://" + text
		}
		target, err := sources.Adapters(nil).ParseTarget(text)
		if err != nil {
			return fmt.Errorf("?prometheus=: %w", err)
		}
		m.given = append(m.given, strings.TrimSuffix(target.Base(), "/metrics"))
	}
	return nil
}

func (m *metrics) close() {
	for _, l := range m.listeners {
		l.api.Close()
	}
}

// counts reports whether any node's loss counters can be read.
func (m *metrics) counts() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.listeners)),
		func(l *listener) bool { return l.believed && l.last.err == nil })
}

func (m *metrics) rejectRate() (rate float64) {
	for _, l := range m.listeners {
		if l.believed {
			rate += l.rejectRate
		}
	}
	return rate
}

func (s *scrape) rejected() (total float64) {
	for cause, count := range s.losses {
		if cause.Kind == model.Rejected {
			total += float64(count)
		}
	}
	return total
}

// addresses maps each listener's URL to the node that should answer there.
func (p *poll) addresses() map[string]string {
	found := map[string]string{}
	for _, base := range p.metrics.given {
		found[base] = ""
	}
	nodes := map[string]bool{}
	for _, l := range p.overview.Listeners {
		scheme, isMetrics := strings.CutSuffix(l.Protocol, "/prometheus")
		if !isMetrics || len(p.metrics.given) > 0 || nodes[l.Node] {
			continue
		}
		_, host, _ := strings.Cut(l.Node, "@")
		if ip := net.ParseIP(l.IP); l.Node == p.overview.Node {
			host = p.settings.Target.Host()
		} else if ip != nil && !ip.IsUnspecified() {
			host = l.IP
		}
		if address, err := sources.WithPort(host, strconv.Itoa(l.Port)); err == nil {
			nodes[l.Node], found[scheme+"://"+address] = true, l.Node
		}
	}
	return found
}

func (p *poll) readMetrics(small bool) {
	const blindSpot = "max-length, TTL and reject losses are inferred, as lower bounds"
	switch {
	case p.metrics.off:
		p.note("Prometheus counters are off: %s", blindSpot)
		return
	case p.vhost != "":
		p.note("Prometheus counters cover every vhost, so they are not used: %s", blindSpot)
		return
	}
	addresses, listeners := p.addresses(), p.metrics.listeners
	maps.DeleteFunc(listeners, func(base string, _ *listener) bool { _, wanted := addresses[base]; return !wanted })
	for base, node := range addresses {
		if listeners[base] == nil {
			listeners[base] = &listener{
				api: sources.NewAPI(base, &p.settings), last: scrape{err: errors.New("no answer yet from " + base)},
			}
		}
		listeners[base].node = node
		p.startScrape(listeners[base], small)
	}
	began, answering, cause := time.Now(), map[string]bool{}, "the rabbitmq_prometheus plugin is not enabled"
	fresh := map[*listener]bool{}
	for _, l := range listeners {
		if fresh[l] = l.finishScrape(began); l.last.err == nil && l.last.cluster == p.overview.Cluster &&
			l.last.node == p.overview.Node {
			p.metrics.clusterID = l.last.clusterID
		}
	}
	for _, base := range slices.Sorted(maps.Keys(listeners)) {
		if l := listeners[base]; l.last.err != nil {
			cause = l.last.err.Error()
		} else if !p.believes(l) {
			cause = "the listener at " + base + " belongs to another broker"
		} else if l.believed = true; !answering[l.last.node] {
			if answering[l.last.node] = true; fresh[l] {
				p.addLosses(&l.last)
			}
		}
	}
	p.metrics.answered = p.metrics.answered || len(answering) > 0
	if len(answering) == 0 {
		p.sample.Broker.PartialLoss = p.metrics.answered
		p.note("no Prometheus counters (%s): %s", cause, blindSpot)
	} else if len(answering) < p.nodes {
		p.sample.Broker.PartialLoss = true
		p.note("loss counters of %d of %d nodes are missing, so totals are partial", p.nodes-len(answering), p.nodes)
	}
}

func (p *poll) startScrape(l *listener, small bool) {
	period := max(step, 40*l.last.took)
	if l.last.err != nil {
		period = retryListener
	} else if !small && p.survey.unfinishedPolls == 0 {
		period = max(period, 3*step)
	}
	if l.pending != nil || !l.tried.Due(p.sample.At, period) && (!p.focus.Closing || l.last.err != nil) {
		return
	}
	l.tried.Done(p.sample.At)
	done, at := make(chan scrape, 1), p.sample.At
	l.pending = done
	sources.Background(func() {
		began := time.Now()
		body, err := l.api.Call(p.ctx, sources.Request{Path: "/metrics", List: true})
		result := parseMetrics(body)
		result.at, result.took, result.err = at, time.Since(began), err
		done <- result
	})
}

// believes checks that a listener is the expected node's: a tunnel may lead elsewhere.
// Unless a cluster is given a name, each of its nodes reports one of its own.
func (p *poll) believes(l *listener) bool {
	sameCluster := l.last.cluster == p.overview.Cluster ||
		l.last.clusterID != "" && l.last.clusterID == p.metrics.clusterID
	return sameCluster && l.last.node != "" && (l.node == "" || l.last.node == l.node)
}

// finishScrape takes a result if it comes soon.
func (l *listener) finishScrape(began time.Time) bool {
	if l.pending == nil {
		return false
	}
	wait := waitForKnown
	if l.last.err != nil {
		wait = waitForNew
	}
	select {
	case result := <-l.pending:
		if result.err != nil && l.last.err == nil {
			l.tried.Reset() // it worked a moment ago
		}
		if l.rejectRate = 0; result.err == nil && l.last.err == nil {
			l.rejectRate = (result.rejected() - l.last.rejected()) / max(step, result.at.Sub(l.last.at)).Seconds()
		}
		l.pending, l.last = nil, result
		return true
	case <-time.After(max(time.Millisecond, wait-time.Since(began))):
		return false
	}
}

func (p *poll) addLosses(s *scrape) {
	for _, cause := range lossReasons {
		for _, cause.Fate = range []model.Fate{model.Lost, model.Kept} {
			count := model.LossCount{LossClass: cause, Total: s.losses[cause]}
			p.sample.Counters = append(p.sample.Counters, model.LossCounter{LossCount: count, Part: s.node, Unlabelled: true})
		}
	}
}

var (
	lossLine     = regexp.MustCompile(`^rabbitmq_global_messages_dead_lettered_(\w+)_total\{(.*)\} (\S+)`)
	nodeLabel    = regexp.MustCompile(`rabbitmq_node=("(?:[^"\\]|\\.)*")`)
	idLabel      = regexp.MustCompile(`rabbitmq_cluster_permanent_id=("(?:[^"\\]|\\.)*")`)
	clusterLabel = regexp.MustCompile(`rabbitmq_cluster=("(?:[^"\\]|\\.)*")`)
)

func parseMetrics(body []byte) scrape {
	result := scrape{losses: map[model.LossClass]int64{}}
	label := func(pattern *regexp.Regexp, line []byte) (value string) {
		if match := pattern.FindSubmatch(line); match != nil {
			value, _ = strconv.Unquote(string(match[1]))
		}
		return value
	}
	for line := range bytes.Lines(body) {
		if bytes.HasPrefix(line, []byte("rabbitmq_identity_info{")) {
			result.node, result.cluster, result.clusterID = label(nodeLabel, line), label(clusterLabel,
				line), label(idLabel, line)
		}
		match := lossLine.FindSubmatch(line)
		for _, cause := range lossReasons {
			if match != nil && cause.Reason == string(match[1]) {
				if cause.Fate = model.Kept; bytes.Contains(match[2], []byte(`dead_letter_strategy="disabled"`)) {
					cause.Fate = model.Lost
				}
				count, _ := strconv.ParseFloat(string(match[3]), 64)
				result.losses[cause] += int64(count)
			}
		}
	}
	return result
}
