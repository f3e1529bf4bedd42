package rocketmq

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"mqtriage/model/text"
	"mqtriage/sources"
)

// Which clients are asked for their own figures, with request 307.
//
// To answer, a client fetches any offset that it lacks, keeps it, and commits it.
// A Java client from 5.2 also waits for that on the threads that would deliver
// it, which on one core stops its consuming for 5 s a queue.

// reportLasts is how long a client's figures are shown once it is no longer asked.
const reportLasts = 45 * time.Second

// grpcID is host@pid@index@time. A proxy never passes the request on to such a client.
var grpcID = regexp.MustCompile(`^[^@]+@\d+@\d+@[0-9a-z]+$`)

func (g *group) usesGRPC() bool {
	return slices.ContainsFunc(g.members.Clients, func(c connection) bool { return grpcID.MatchString(c.ID) })
}

// pulls reports whether the application, not the library, decides what to read and commit.
func (g *group) pulls() bool { return g.members.ConsumeType == "CONSUME_ACTIVELY" }

// chooseToAsk picks the groups whose clients are worth asking, and safe to ask.
func (p *poll) chooseToAsk(groups []*group) (chosen []*group) {
	onScreen := groupsOf(p.focus.Visible)
	quiet, unsafe := 0, 0
	for _, g := range groups {
		maps.DeleteFunc(g.reports, func(_ string, r *report) bool { return !r.silent && p.now.Sub(r.at) > reportLasts })
		wanted := p.settings.Probes == sources.ProbeAll || p.focus.Everything || slices.Contains(onScreen, g.name) ||
			p.inTrouble(g) || g.filtersTags()
		switch g.spared = p.settings.Probes == sources.ProbeNone || g.pulls() || g.usesGRPC() || p.mayLackOffset(g); {
		case !g.online():
		case g.spared:
			unsafe++
		case wanted:
			chosen = append(chosen, g)
		default:
			quiet++
		}
	}
	p.tellAsking(len(chosen), quiet, unsafe)
	return chosen
}

func (p *poll) tellAsking(asked, quiet, unsafe int) {
	const unknown = "their own rates are unknown, and who owns a queue is predicted"
	switch {
	case p.settings.Probes == sources.ProbeNone:
		p.note("--probes off: no client is asked, so %s", unknown)
	case unsafe > 0:
		p.note("the clients of %s are not asked, since that could stall them or make them commit "+
			"(pull or gRPC clients, or a queue with no offset): %s", text.Plural(unsafe, "group"), unknown)
	}
	if quiet > 0 {
		p.note("the clients of %s in no trouble are not asked, so a member with a tag filter "+
			"among members with none would go unnoticed; --probes all asks them", text.Plural(quiet, "group"))
	}
	if asked > 0 && p.settings.Target.User != "" {
		p.note("brokers pass a signature of key %q on to the clients that are asked: use a key that can only read, "+
			"or --probes off", p.settings.Target.User)
	}
}

func (p *poll) inTrouble(g *group) bool { return p.now.Sub(g.troubledAt) < troubleLasts }

// filtersTags reports whether members may be skipping each other's messages, which causes no lag.
func (g *group) filtersTags() bool {
	return len(g.members.Clients) > 1 &&
		slices.ContainsFunc(slices.Collect(maps.Values(g.members.Subscriptions)), subscription.filters)
}

// mayLackOffset looks for a queue that could be dealt to a client, and has no offset on its broker.
func (p *poll) mayLackOffset(g *group) bool {
	if g.broadcasts() {
		return false // each client keeps its offsets itself
	}
	// The broker lists only the topics of the latest heartbeat, so those with any offset count too.
	topics := slices.AppendSeq(slices.Clone(g.committedTopics), maps.Keys(g.members.Subscriptions))
	return slices.ContainsFunc(p.masters, func(m *master) bool {
		return m.topics == nil || slices.ContainsFunc(topics, func(topic string) bool { return p.lacksOffset(m, g, topic) })
	})
}

func (p *poll) lacksOffset(m *master, g *group, topic string) bool {
	offsets := m.committed[topic+"@"+g.name]
	for number := range min(mostQueues, p.config(m, topic).readable()) {
		if offsets[number].Or(-1) < 0 {
			return true
		}
	}
	return false
}
