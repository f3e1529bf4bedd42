package diagnose

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"mqtriage/model"
)

func duplicateClientID(s scene) *model.Finding {
	if s.Style == model.Session {
		return evictionLoop(s)
	}
	if s.Style != model.Partitioned || s.Role != "" || s.Unowned {
		return nil
	}
	twins := s.Twins()
	if len(twins) == 0 {
		return nil
	}
	f := finding(model.Warning, "", "")
	blame(f, "twin", twins...)
	f.Family = s.Scope
	f.Summary = model.Count(float64(len(twins))) + " processes share ClientId " + model.Names(f.Clients)
	var addresses []string
	for _, twin := range twins {
		addresses = append(addresses, twin.Address)
	}
	because(f, "Group %s has %d connections under that id, from %s.", model.Label(s.Scope), len(twins), model.Label(strings.Join(few(addresses), ", ")))
	if doubled := s.PartsWhere(func(p *model.Part) bool { return slices.Contains(f.Clients, p.Owner) }); len(doubled) > 0 {
		because(f, "Each twin takes the same share, so every message in queues %s is handled more than once.", s.PartNames(doubled))
	}
	if orphans := s.Orphans(); len(orphans) > 0 {
		f.Summary += ": " + verb(len(orphans), "queue ", "queues ") + s.PartNames(orphans) + verb(len(orphans), " has", " have") + " no owner"
		because(f, "Nobody reads queues %s, where %s messages wait.", s.PartNames(orphans), model.Count(lagOf(orphans)))
		if slices.ContainsFunc(orphans, func(p *model.Part) bool { return p.Lag() > 0 && p.Commits.Still() >= 8*time.Second }) {
			f.Severity = model.Critical
			because(f, "Their offsets are standing still.")
		}
	}
	if f.Severity < model.Critical {
		because(f, "A client that reconnected can sit beside its dead connection for 2 minutes; if so, this clears by itself.")
	}
	if looksLikeDocker(twins[0].ID) {
		because(f, "The id looks like a container's: with Docker host networking all containers get one address, and their pids repeat.")
	}
	advise(f, "Give every process its own instance name and restart it: setInstanceName or -Drocketmq.client.name in Java, consumer.WithInstance in Go.")
	advise(f, "The backlog of %s will then be consumed at full speed. Check that the database behind the consumers can take it, or limit their threads first.", model.Count(s.Depth.Float()))
	s.suggestAdmin(f, "consumerConnection")
	return f
}

// looksLikeDocker spots the default bridge's address, or a pid that only a container has.
func looksLikeDocker(id string) bool {
	host, instance, _ := strings.Cut(id, "@")
	return net.ParseIP(host) != nil && (strings.HasPrefix(host, "172.17.") || len(instance) <= 2 && strings.Trim(instance, "0123456789") == "")
}

func lagOf(parts []*model.Part) float64 {
	var lag float64
	for _, p := range parts {
		lag += p.Lag()
	}
	return lag
}

// evictionLoop finds two clients that throw each other out.
func evictionLoop(s scene) *model.Finding {
	reconnects := s.Noted().Reconnects
	if len(reconnects) < 4 || s.ObservedAt.Sub(reconnects[len(reconnects)-1].At) > 15*time.Second || len(s.Readers) == 0 {
		return nil
	}
	span := s.ObservedAt.Sub(reconnects[0].At) + 5*time.Second
	if !(s.estate.Evictions.Rate(span)*span.Seconds() >= float64(len(reconnects))/2) {
		return nil
	}
	hosts := map[string]bool{}
	for _, r := range reconnects {
		hosts[hostOf(r.Address)] = true
	}
	f := finding(model.Warning, "", "two clients evict each other as %s: %d+ takeovers in %s", s.name(), len(reconnects), model.Duration(span))
	blame(f, "evicted", &s.Readers[0])
	because(f, "Its connection was replaced at %d polls without ever being seen offline, and the broker's takeover count rose with it.", len(reconnects))
	if len(hosts) > 1 {
		because(f, "The connections come from %s.", model.Names(slices.Sorted(maps.Keys(hosts))))
	} else {
		because(f, "All come from one address, so this may also be one client reconnecting in a loop. Stop that client: if the id stays connected, there are two.")
	}
	advise(f, "Give each client its own client id. To share the work between them, use a shared subscription ($share/GROUP/TOPIC).")
	return f
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

func mixedSubscriptions(s scene) *model.Finding {
	if s.Style != model.Partitioned || s.Role != "" || len(s.Readers) < 2 {
		return nil
	}
	topics := func(r *model.Reader) string { return r.Topics }
	selector := func(r *model.Reader) string { return r.Selector }
	var f *model.Finding
	if odd, camps := dissenters(s, topics); len(odd) > 0 {
		f = finding(model.Warning, "topics", "members of %s subscribe to different topics", model.Label(s.Scope))
		if stranded := s.Orphans(); len(stranded) > 0 {
			f.Summary += ": queues " + s.PartNames(stranded) + " are not read"
			if lagOf(stranded) > 0 {
				f.Severity = model.Critical
			}
		}
		blame(f, "differs", odd...)
		describeCamps(f, camps)
		because(f, "Queues are dealt to every member, and a member ignores those of a topic it does not want.")
	} else if odd, camps := dissenters(s, selector); len(odd) > 0 {
		f = finding(model.Critical, "tags", "members of %s filter %s differently: messages are skipped", model.Label(s.Scope), model.Label(s.Own))
		blame(f, "differs", odd...)
		describeCamps(f, camps)
		because(f, "The broker keeps one filter for the group and each client applies its own as well. What either rejects is passed over: the offsets advance, so there is no lag, and no counter gives the number lost.")
	} else {
		return nil
	}
	f.Family = s.Scope
	advise(f, "Give every member of the group the same subscriptions, or move each kind of consumer to a group of its own.")
	if f.Cause == "tags" {
		advise(f, "Skipped messages are still stored. After the fix, reset the offsets to when this began; what was handled since is then handled again.")
		if began := disagreeingSince(s); began != 0 {
			advise(f, "This goes back to when today's members began to differ. If earlier ones differed too, go back further.")
			s.suggestReset(f, strconv.FormatInt(int64(began), 10))
		}
	}
	return f
}

// disagreeingSince is when the first member with a second filter started, or 0.
func disagreeingSince(s scene) model.Time {
	members := s.ReadersWhere(func(r *model.Reader) bool { return r.Selector != "" })
	slices.SortFunc(members, func(a, b *model.Reader) int { return cmp.Compare(a.Started, b.Started) })
	second := slices.IndexFunc(members, func(r *model.Reader) bool { return r.Selector != members[0].Selector })
	if second < 0 || members[0].Started == 0 {
		return 0
	}
	return members[second].Started
}

// dissenters groups the consumers by what they report. Those outside a
// majority are at fault; without one, nobody can be called right.
func dissenters(s scene, view func(*model.Reader) string) (odd []*model.Reader, camps map[string][]*model.Reader) {
	reporting := s.ReadersWhere(func(r *model.Reader) bool { return view(r) != "" && s.settled(r) })
	camps = map[string][]*model.Reader{}
	for _, r := range reporting {
		camps[view(r)] = append(camps[view(r)], r)
	}
	return slices.DeleteFunc(slices.Clone(reporting), func(r *model.Reader) bool { return 2*len(camps[view(r)]) > len(reporting) }), camps
}

func describeCamps(f *model.Finding, camps map[string][]*model.Reader) {
	for _, view := range few(slices.Sorted(maps.Keys(camps))) {
		because(f, "%s %s %s.", model.Names(ids(camps[view])), verb(len(camps[view]), "asks for", "ask for"), model.Label(view))
	}
}

func unownedQueue(s scene) *model.Finding {
	if s.Style != model.Partitioned || !s.judgesLoad() || s.Unowned || len(s.Readers) == 0 {
		return nil
	}
	stranded := s.PartsWhere(func(p *model.Part) bool {
		return p.Owner == "" && p.Lag() > 0 && (p.WriteOnly || s.stalled(p) && s.ObservedAt.Sub(p.OwnedSince) >= s.grace()-slack)
	})
	if len(stranded) == 0 {
		return nil
	}
	f := finding(model.Critical, "", "no consumer owns queues %s of %s: %s wait", s.PartNames(stranded), s.name(), model.Count(lagOf(stranded)))
	if stranded[0].WriteOnly {
		because(f, "The topic has more write queues than read queues, or is not readable on %s: producers fill queues that consumers are never dealt.", model.Label(stranded[0].Node))
		advise(f, "Make readQueueNums at least writeQueueNums, with the right to read.")
		s.suggestReadable(f)
		return f
	}
	because(f, "Every client reported the queues it holds, and none holds these. Their offsets have stood still for %s.", model.Duration(stranded[0].Commits.Still()))
	advise(f, "Check that all members use the same allocation strategy and the same name servers, then restart one to force a rebalance.")
	s.suggestAdmin(f, "consumerProgress")
	return f
}

func idleConsumers(s scene) *model.Finding {
	if s.Style != model.Partitioned || !s.judgesLoad() || s.Unowned || s.Partial || len(s.Readers) <= len(s.Parts) {
		return nil
	}
	idle := s.ReadersWhere(func(r *model.Reader) bool { return r.Owns == 0 })
	if len(idle) == 0 {
		return nil
	}
	f := finding(model.Info, "", "%d consumers for %s on %s: %d idle", len(s.Readers), model.Plural(len(s.Parts), "queue"), s.name(), len(idle))
	blame(f, "idle", idle...)
	because(f, "A queue has one owner, so %s %s nothing.", model.Names(f.Clients), verb(len(idle), "gets", "get"))
	advise(f, "More consumers will not add speed. Keep them as spares, or give the topic at least %d queues.", len(s.Readers))
	return f
}
