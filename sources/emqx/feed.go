package emqx

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"mqtriage/model"
	"mqtriage/model/text"
	"mqtriage/sources"
)

const (
	// leaseTime is how long a killed monitor's rule goes on working.
	leaseTime   = 3 * time.Minute
	renewPeriod = time.Minute
	retryPeriod = 15 * time.Second
)

// feed follows single drops. Polls drive it; only Plan, Want and Drain come from elsewhere.
type feed struct {
	settings *sources.Settings
	api      *api
	id       string
	wanted   atomic.Bool
	// clustered says that the broker had several nodes at the last poll.
	clustered atomic.Bool
	inbox     inbox
	link      *link

	// rule is set as soon as one may exist, and running once it is known to.
	rule           *dropRule
	running        bool
	renewed, tried sources.Schedule
	failure        error
	others         neighbours

	pulls   pulls
	tally   tally
	hearing hearing
	// echoes are our own messages that reached nobody, which the broker counts as drops.
	echoes int64
}

func newFeed(settings *sources.Settings, api *api) (*feed, error) {
	f := &feed{settings: settings, api: api, id: rulePrefix + strings.ToLower(rand.Text()[:10])}
	f.wanted.Store(settings.Events || settings.EventsTopic != "")
	topic := settings.EventsTopic
	if strings.HasPrefix(topic, "$events/") {
		return nil, fmt.Errorf("--events-topic: %s is input for rules, and never reaches a subscriber; "+
			"use --events, or name the topic that a rule republishes to", topic)
	} else if topic == "" {
		topic = feedTopic(f.id)
	}
	var err error
	f.link, err = newLink(settings, clientPrefix+strings.TrimPrefix(f.id, rulePrefix), topic, &f.inbox)
	return f, err
}

func (f *feed) Want(on bool)             { f.wanted.Store(on) }
func (f *feed) Drain(into *model.Sample) { f.inbox.drain(into) }

func (f *feed) writes() bool { return f.settings.EventsTopic == "" }

// prefersMQTT reports whether republishing would be of use, and safe beside the other rules.
func (f *feed) prefersMQTT(others neighbours) bool {
	return others.feeder == "" && (f.clustered.Load() || f.settings.Target.Query.Has("mqtt"))
}

func (f *feed) draft(publishes bool) dropRule {
	return dropRule{f.id, publishes, f.settings.Filter, f.settings.Now().Add(f.api.Ahead() + leaseTime)}
}

// Plan is the rule as it would be installed now.
func (f *feed) Plan(ctx context.Context) (string, error) {
	if !f.writes() {
		return "Nothing is written: mqtriage only subscribes to " + f.settings.EventsTopic + ".", nil
	}
	rules, err := fetchAll[rule](ctx, f.api, "/rules", nil)
	planned := f.draft(f.prefersMQTT(surveyRules(rules, f.id, "")))
	how := "publishes nothing. It keeps the latest drops on the node, where mqtriage reads them over HTTP"
	if planned.publishes {
		how = "republishes up to 100 drops a second on each node to " + feedTopic(f.id)
	}
	return "Rule " + f.id + " " + how + ":\n" + planned.sql(), explainRules(err)
}

// maintain brings the feed to the wanted state.
func (f *feed) maintain(p *poll) {
	f.clustered.Store(p.runningNodes() > 1)
	switch wanted := f.wanted.Load() && !p.focus.Once; {
	case !wanted:
		f.failure = f.stop(p.ctx)
		f.tried.Reset()
	case !f.writes():
		f.link.keep(p.ctx, p.now, time.Second)
	case f.rule != nil:
		f.failure = explainRules(f.tend(p))
	case !errors.Is(f.failure, errBadSQL) && f.tried.Due(p.now, retryPeriod):
		f.tried.Done(p.now)
		f.failure = explainRules(f.tend(p))
	}
	if f.writes() && f.rule == nil {
		f.link.close()
	}
}

// tend fits our rule to the broker's other rules and to the link, in every poll.
func (f *feed) tend(p *poll) error {
	rules, err := fetchAll[rule](p.ctx, f.api, "/rules", nil)
	if err != nil && f.publishing() { // it is safe only while the others can be seen
		return errors.Join(err, f.uninstall(p.ctx))
	} else if err != nil {
		return err
	}
	f.others = surveyRules(rules, f.id, p.version())
	if f.running && !slices.ContainsFunc(rules, func(r rule) bool { return r.ID == f.id && r.Enabled }) {
		f.wanted.Store(false) // whoever did that wants it gone
		f.inbox.mark("the feed's rule was deleted or disabled on the broker: the feed is off")
		return f.stop(p.ctx)
	}
	if sleeper := f.others.sleeper; sleeper != "" {
		refusal := fmt.Errorf("refused: rule %s reads $events with a wildcard and lies dormant on this release; "+
			"any drop rule would wake it, and its actions would then run on every drop", sleeper)
		return errors.Join(refusal, f.uninstall(p.ctx))
	}
	if f.running {
		if err := f.inspect(p); err != nil {
			return err
		}
	}
	if publishes := f.chooseMQTT(p); !f.running || f.rule.publishes != publishes {
		return f.install(p, rules, publishes)
	}
	return f.renew(p)
}

func (f *feed) publishing() bool { return f.rule != nil && f.rule.publishes }

// chooseMQTT subscribes before a rule publishes. A link that broke is not mended while one does.
func (f *feed) chooseMQTT(p *poll) bool {
	if !f.prefersMQTT(f.others) {
		return false
	}
	if !f.publishing() {
		f.link.keep(p.ctx, p.now, retryPeriod)
	}
	return f.link.up()
}

// inspect takes what the rule has gathered, and deletes it if it throws: the broker logs each failure.
func (f *feed) inspect(p *poll) error {
	counted, err := fetch[ruleMetrics](p.ctx, f.api, sources.Request{Path: rulePath(f.id) + "/metrics"})
	switch failed := counted.Metrics.Errors; {
	case failed > 0:
		threw := fmt.Errorf("%w: it failed on %s, and is deleted", errBadSQL, text.Plural(int(failed), "event"))
		return errors.Join(threw, f.uninstall(p.ctx))
	case !f.rule.publishes:
		return f.pullIfDropped(p)
	case err == nil:
		f.countMissed(counted.Metrics.Republished, p.runningNodes())
	}
	return nil
}

func (f *feed) install(p *poll, rules []rule, publishes bool) error {
	if err := f.uninstall(p.ctx); err != nil {
		return err
	}
	if !f.prefersMQTT(f.others) {
		f.link.close()
	}
	f.clearLeftovers(p, rules)
	planned := f.draft(publishes)
	node, err := f.api.prove(p.ctx, planned)
	if err != nil {
		return err
	}
	f.rule, f.tally, f.pulls = &planned, tally{receivedBefore: f.inbox.total()}, pulls{nodes: map[string]*ring{node: {}}}
	f.inbox.forgetSkipped()
	err = f.api.createRule(p.ctx, f.rule)
	if f.running = err == nil; sources.Status(err)/100 == 4 {
		f.rule = nil
	}
	f.renewed.Done(p.now)
	return err
}

// clearLeftovers removes the rules of monitors that were killed. Another may be first to it.
func (f *feed) clearLeftovers(p *poll, rules []rule) {
	for i := range rules {
		if end, ours := leaseEnd(&rules[i]); ours && end < p.now.Add(f.api.Ahead()) {
			_ = f.api.deleteRule(p.ctx, rules[i].ID)
			_, _ = f.api.sweep(p.ctx, rules[i].ID)
		}
	}
}

func (f *feed) renew(p *poll) error {
	if !f.renewed.Due(p.now, renewPeriod) {
		return nil
	}
	planned := f.draft(f.rule.publishes)
	if err := f.api.renewRule(p.ctx, &planned); err != nil {
		return fmt.Errorf("its lease cannot be renewed: %w", err)
	}
	f.rule, f.tally.republished = &planned, 0
	f.renewed.Done(p.now)
	return nil
}

func (f *feed) uninstall(ctx context.Context) error {
	if f.rule == nil {
		return nil
	}
	f.running = false
	if err := f.api.deleteRule(ctx, f.id); err != nil {
		return fmt.Errorf("rule %s could not be deleted (%w); it falls silent within %s, and the next feed clears it",
			f.id, err, text.Duration(leaseTime))
	}
	if !f.rule.publishes {
		_ = f.pull(ctx) // the counters have whatever this misses
	}
	f.rule = nil
	_, _ = evaluate[keptRow](ctx, f.api, forgetSQL(f.id), "message_publish") // a few bytes
	return nil
}

// stop deletes the rule before it unsubscribes.
func (f *feed) stop(ctx context.Context) error {
	defer f.link.close()
	return f.uninstall(ctx)
}
