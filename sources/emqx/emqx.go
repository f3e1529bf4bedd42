// Package emqx reads EMQX 5.x and 6.x through its HTTP API, and on request
// follows single drops through a temporary rule.
package emqx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"mqtriage/model"
	"mqtriage/model/text"
	"mqtriage/sources"
)

const (
	pageSize, oldPageSize = 10_000, 1000
	// probeTimeout is for requests that a healthy node answers at once.
	probeTimeout = 2 * time.Second
)

// Source is one EMQX cluster.
type Source struct {
	settings sources.Settings
	api      *api
	feed     *feed

	nodes               []node
	nodesRead, zoneRead sources.Schedule
	nodesErr            error
	// step is how often the broker rewrites a connected client's row.
	step     time.Duration
	strategy string
	// split says that a node hangs, so each must be asked by itself.
	split bool

	roster   roster
	counters counters
}

// Adapter reads this kind of broker.
var Adapter = sources.Adapter{
	Kind: sources.EMQX, Options: []string{"mqtt"}, Open: open,
	Schemes: []sources.Scheme{
		{Name: "emqx", Port: "18083"},
		{Name: "emqx+http", Port: "18083"},
		{Name: "emqx+https", Port: "18084", TLS: true},
	},
}

// open checks the settings. It connects to nothing.
func open(settings sources.Settings) (sources.Source, error) {
	s := &Source{settings: settings, step: 15 * time.Second, roster: roster{sessions: map[string]*session{}}}
	s.api = &api{
		API: sources.NewAPI(settings.Target.Base(), &s.settings), login: settings.Target.Credentials, pageSize: pageSize,
	}
	var err error
	s.feed, err = newFeed(&s.settings, s.api)
	return s, err
}

// Feed is the drop feed.
func (s *Source) Feed() sources.Feed { return s.feed }

// Close deletes the feed's rule, if there is one.
func (s *Source) Close(ctx context.Context) error {
	defer s.api.Close()
	return s.feed.stop(ctx)
}

// poll is the work of one Poll.
type poll struct {
	*Source
	ctx    context.Context
	focus  model.Focus
	now    model.Time
	sample model.Sample
	// frozen is the nodes that did not answer in this poll.
	frozen []string
	// victims are the clients that events say are overflowing.
	victims []string
}

// Poll reads the sessions, and then the counters, which therefore include all that the rows show.
func (s *Source) Poll(ctx context.Context, focus model.Focus) (model.Sample, error) {
	p := &poll{Source: s, ctx: ctx, focus: focus, now: s.settings.Now()}
	p.sample = model.Sample{At: p.now, Broker: &model.Broker{Kind: sources.EMQX, Pace: time.Second}}
	if err := p.readCluster(); err != nil {
		return model.Sample{}, p.explain(err)
	}
	s.feed.maintain(p) // first, since its safety must not wait for a slow listing
	p.victims = s.feed.inbox.takeVictims()
	err := p.readSessions()
	if status := sources.Status(err); !s.split &&
		(errors.Is(err, sources.ErrTimeout) || status == http.StatusInternalServerError) &&
		p.findFrozenNodes() {
		err = p.readSessions()
	}
	if withheld(err) && s.nodesErr == nil || sources.Status(err) == http.StatusForbidden {
		p.problem("this key may not list clients and subscriptions: it needs the connections scope")
		p.sample.Broker.Blind = true
	} else if err != nil {
		s.nodesRead.Reset()
		return model.Sample{}, p.explain(err)
	}
	s.feed.report(p)
	p.readCounters()
	p.reportNodes()
	return p.sample, nil
}

func (p *poll) problem(format string, args ...any) {
	p.sample.Broker.Problems = append(p.sample.Broker.Problems, fmt.Sprintf(format, args...))
}

func (p *poll) note(format string, args ...any) {
	p.sample.Broker.Notes = append(p.sample.Broker.Notes, fmt.Sprintf(format, args...))
}

func (p *poll) explain(err error) error {
	if sources.Status(err) != http.StatusNotFound {
		return err
	}
	body, old := p.api.Call(p.ctx, sources.Request{Path: "/api/v4/brokers", Login: p.api.login})
	if sources.Status(old) == http.StatusUnauthorized || old == nil && strings.Contains(string(body), `"code"`) {
		return errors.New("this is EMQX 4.x, whose API differs: mqtriage reads 5.x and 6.x")
	}
	return fmt.Errorf("no EMQX API at %s/api/v5: check the port (usually 18083) and the path prefix",
		p.settings.Target.Base())
}

func (p *poll) readCluster() error {
	if p.split && !p.findFrozenNodes() {
		p.split = false
		p.nodesRead.Reset()
	}
	if p.split || !p.nodesRead.Due(p.now, 10*time.Second) {
		return nil
	}
	nodes, err := fetch[[]node](p.ctx, p.api, sources.Request{Path: "/nodes"})
	if err != nil && !withheld(err) {
		if (errors.Is(err, sources.ErrTimeout) || sources.Status(err) == http.StatusInternalServerError) &&
			p.findFrozenNodes() {
			return nil
		}
		return err
	}
	p.nodes, p.nodesErr = nodes, err
	p.nodesRead.Done(p.now)
	if p.zoneRead.Due(p.now, 5*time.Minute) {
		p.zoneRead.Done(p.now)
		config, _ := fetch[zone](p.ctx, p.api,
			sources.Request{Path: "/configs/global_zone"}) // the defaults serve if it is withheld
		if idle, err := time.ParseDuration(config.MQTT.IdleTimeout); err == nil {
			p.step = idle
		}
		p.strategy = config.MQTT.Strategy
	}
	return nil
}

// findFrozenNodes asks each node by itself, and reports whether some answer and some do not.
func (p *poll) findFrozenNodes() bool {
	if len(p.nodes) == 0 { // a node was frozen from the start: only the one we talk to can be named
		status, _ := p.api.Call(p.ctx, sources.Request{Path: "/status", Timeout: probeTimeout})
		words := strings.Fields(string(status))
		if len(words) < 2 || words[0] != "Node" {
			return false
		}
		p.nodes = []node{{Name: words[1], Status: "running"}}
	}
	p.frozen = nil
	running := 0
	for _, n := range p.nodes {
		if n.Status == "running" {
			running++
			if _, err := p.nodeMetrics(n.Name); err != nil && !withheld(err) {
				p.frozen = append(p.frozen, n.Name)
			}
		}
	}
	p.split = len(p.frozen) < running
	if len(p.frozen) == 0 && p.split { // perhaps one that we never heard of
		_, err := p.api.call(p.ctx, sources.Request{Path: "/metrics", Timeout: probeTimeout})
		p.split = err != nil && !withheld(err)
	}
	return p.split
}

// answering lists the nodes to ask one by one, or "" for the cluster as a whole.
func (p *poll) answering() []string {
	if !p.split {
		return []string{""}
	}
	var names []string
	for _, n := range p.nodes {
		if n.Status == "running" && !slices.Contains(p.frozen, n.Name) {
			names = append(names, n.Name)
		}
	}
	return names
}

// runningNodes goes by the counters where the nodes cannot be listed.
func (p *poll) runningNodes() (count int) {
	for _, n := range p.nodes {
		if n.Status == "running" {
			count++
		}
	}
	return cmp.Or(count, p.counters.nodes)
}

func (p *poll) version() (version string) {
	for _, n := range p.nodes {
		version = cmp.Or(version, n.Version)
	}
	return version
}

func (p *poll) reportNodes() {
	broker := p.sample.Broker
	broker.Nodes, broker.Version = len(p.nodes), p.version()
	for _, n := range p.nodes {
		if slices.Contains(p.frozen, n.Name) {
			const detail = "It does not answer, which hangs every cluster-wide request."
			broker.Alarms = append(broker.Alarms, model.Alarm{Cause: model.NodeDown, Node: n.Name, Detail: detail})
		} else if n.Status != "running" && n.Name != "" {
			broker.Alarms = append(broker.Alarms, model.Alarm{Cause: model.NodeDown, Node: n.Name,
				Detail: "The cluster lists it as " + n.Status + "."})
		}
	}
	if p.split {
		p.problem("cluster-wide requests hang: reading only %s", text.Names(p.answering()))
		broker.PartialLoss, broker.Blind = true, true
	} else if p.nodesErr != nil {
		p.note("nodes cannot be listed (scope cluster_operations, or EMQX Cloud): a stopped node would go unnoticed")
	}
	broker.Alarms = append(broker.Alarms, p.counters.alarms...)
}
