package diagnose_test

import (
	"testing"
	"time"

	"mqtriage/model"
)

// Each row is an incident from the other tables with one thing changed, and that thing must keep the rule silent.

func from(start float64, tell story) story {
	return func(t float64, s *model.Sample) {
		if t >= start {
			tell(t, s)
		}
	}
}

func TestOneConditionShortOnACompetingQueue(t *testing.T) {
	two := func(rate, held, limit float64, changes ...func(*model.Queue)) story {
		return of(func(t float64) model.Queue {
			return competing(0, worker("a", 40*t, 1, 10), worker("b", rate*t, held, limit))
		}, changes...)
	}
	apart := func(q *model.Queue) { q.Consumers[1].Node = "other" }
	joins := func(at float64, consumer model.Consumer) story {
		return of(func(t float64) model.Queue {
			if t < at {
				return competing(0, worker("a", 40*t, 1, 10))
			}
			return competing(0, worker("a", 40*t, 1, 10), consumer)
		})
	}
	check(t, []row{
		{"it holds more than its peer, but little", 60, two(5, 25, 500), ""},
		{"it is full, and nearly as quick", 60, two(25, 10, 10, func(q *model.Queue) {
			q.Consumers[0].Done, q.Consumers[1].Done = model.Of(q.Revision.Float()*400), model.Of(q.Revision.Float()*250)
			q.In, q.Out = model.Num{}, model.Num{}
		}), ""},
		{"it is slower, and has room", 60, two(4, 1, 10), ""},
		{"one on each node", 60, two(40, 1, 10, apart), ""},
		{"it has just joined", 35, joins(30, worker("b", 0, 3000, 0)), ""},
		{"it holds nothing", 90, two(0, 0, 10), ""},
		{"it has only now been given work", 90, of(func(t float64) model.Queue {
			return competing(0, worker("a", 40*t, 1, 10), worker("b", 0, 10*min(1, after(t, 85)), 10))
		}), ""},
		{"its consumers were not read", 60, of(hung, func(q *model.Queue) {
			q.Members, q.Depth = q.Revision.Is(0), model.Of(20)
			q.In = q.Depth
		}), ""},
		{"a restart", 35, of(func(t float64) model.Queue {
			if t < 35 {
				return competing(t, worker("a", 0, 0, 10))
			}
			return competing(t)
		}), ""},
		{"it fills fast, and is nearly empty", 15, of(falling, limit(700)), ""},
		{"it is half full, and fills slowly", 60, of(func(t float64) model.Queue {
			return competing(500+t/2, worker("a", 40*t, 1, 10))
		}, limit(1000)), ""},
		{"what a consumer held came back once", 60, two(40, 1, 10, func(q *model.Queue) {
			once := 300 * min(1, after(q.Revision.Float(), 25))
			q.Redelivered, q.Consumers[1].Offered = model.Of(once), model.Of(q.Consumers[1].Offered.Float()+once)
		}), ""},
	})
}

func TestOneConditionShortOnSessions(t *testing.T) {
	member := func(rate, backlog float64) story {
		return of(func(t float64) model.Queue {
			return pool("", subscriber("a", 10*t, 0, 0), subscriber("b", rate*t, 1, backlog))
		})
	}
	left := func(resumed bool, ids ...string) story {
		var stories []story
		for i, id := range ids {
			stories = append(stories, away(always(0), func(q *model.Queue) {
				q.ID, q.Own, q.Born = id, id, moment(-900+60*float64(i))
				q.Consumers[0].Connected, q.Consumers[0].Offline = q.Born, q.Born.Add(30*time.Second)
				if resumed {
					q.Consumers[0].Connected = q.Born.Add(20 * time.Second)
				}
			}))
		}
		return both(stories...)
	}
	check(t, []row{
		{"a member's backlog stands, and it keeps pace", 60, member(10, 400), ""},
		{"a member is a little behind", 30, of(func(t float64) model.Queue {
			return pool("", subscriber("a", 10*t, 0, 0), subscriber("b", t, 1, t))
		}), ""},
		{"all members are slow", 30, of(func(t float64) model.Queue {
			return pool("", subscriber("a", t, 1, 8*t), subscriber("b", t, 1, 8*t))
		}), "backlog-growing/slow-consumers warning a b"},
		{"a pool's member is judged there", 30, of(func(t float64) model.Queue {
			return session(subscriber("b", 0, 32,
				3*t))
		},
			func(q *model.Queue) { q.Pool = "pool" }), ""},
		{"a window with room", 60, of(func(float64) model.Queue { return session(subscriber("app", 0, 3, 0)) }), ""},
		{"two abandoned sessions", 10, left(false, "w-8f3a91", "w-77c0de"), ""},
		{"sessions that were resumed", 10, left(true, "w-8f3a91", "w-77c0de", "w-1b2e44"), ""},
	})
}

func TestOneConditionShortOnPartitions(t *testing.T) {
	shared := func(q *model.Queue) { q.SharedPartitions = true }
	check(t, []row{
		{"one batch lands in one partition", 60, beside("a b", func(t float64) []model.Partition {
			end := 10*t + 3000*min(1, after(t, 50))
			return []model.Partition{partition("b", end, end)}
		}), ""},
		{"an uneven deal of next to nothing", 60, of(func(t float64) model.Queue {
			return group("a b", flows(0.2, 0.2, "a", "b", "b", "b")(t)...)
		}), ""},
		{"all owners are slow", 45, of(func(t float64) model.Queue { return group("a b", flows(10, 3, "a", "b")(t)...) }),
			"backlog-growing/slow-consumers warning a b"},
		{"twins on shared partitions", 20, beside("a a", flows(10, 10, "a"), shared), ""},
		{"offsets that trail the work", 60, of(func(t float64) model.Queue { return group("a", flows(0.5, 0, "")(t)...) },
			shared, func(q *model.Queue) { q.Handled = model.Of(0.5) }), ""},
		{"an offset that a retired group left", 30, of(func(float64) model.Queue {
			return group("", partition("", 900, 10))
		}, func(q *model.Queue) { q.Partitions[0].Start = model.Of(500) }), ""},
		{"a group that has just appeared", 30, from(10, beside("a b", flows(60, 60, "b"))), ""},
	})
}

func TestFindingsEndWithTheirCause(t *testing.T) {
	for name, tell := range map[string]story{
		"a lost backlog": for20s(of(func(float64) model.Queue { return competing(300) })),
		"a dead end":     for20s(sent("x")),
		"evictions": func(t float64, s *model.Sample) {
			of(reading, func(q *model.Queue) { q.Consumers[0].Connected = moment(min(t, 70)) })(t, s)
			s.Broker.Evictions = model.Of(t)
		},
	} {
		if r := play(110, tell); len(r.raised) == 0 || len(r.Active()) > 0 {
			t.Errorf("%s: raised %q, and %q stands", name, verdict(r.raised), verdict(r.Active()))
		}
	}
}
