package diagnose_test

import (
	"fmt"
	"testing"
	"time"

	"mqtriage/model"
)

func away(backlog func(t float64) float64, changes ...func(*model.Queue)) story {
	return of(func(t float64) model.Queue { return session(offline("dev", backlog(t))) }, changes...)
}

func always(n float64) func(float64) float64 { return func(float64) float64 { return n } }

func reading(t float64) model.Queue { return session(subscriber("app", 20*t, 1, 0)) }

func TestSessions(t *testing.T) {
	trail := func(apart float64, ids ...string) story {
		var stories []story
		for i, id := range ids {
			c := offline(id, 5)
			c.Connected, c.Offline = moment(-900+apart*float64(i)), moment(-850+apart*float64(i))
			stories = append(stories, of(func(float64) model.Queue { return session(c) }))
		}
		return both(stories...)
	}
	replaced := of(reading, func(q *model.Queue) { q.Consumers[0].Connected = moment(q.Revision.Float()) })
	const eachOffline = "offline-session info %s; offline-session info %s; offline-session info %s"
	check(t, []row{
		{"reading", 60, of(reading), ""},
		{"asleep", 30, away(always(5)), "offline-session info dev"},
		{"asleep with nothing queued", 30, away(always(0)), ""},
		{"back in a moment", 5, away(always(5), func(q *model.Queue) { q.Consumers[0].Offline = moment(0) }), ""},
		{"filling while away", 30, away(perSecond(1)), "offline-session warning dev"},
		{"about to expire", 30, away(always(5), func(q *model.Queue) { q.Expiry = 5 * time.Minute }),
			"offline-session warning dev"},
		{"dropping while away", 30, away(always(1000), losing(class(model.Overflow, model.Lost), 5)),
			"offline-session critical dev +queue-overflow"},
		{"not stored", 30, away(always(0), losing(class(model.NotStored, model.Lost), 5)), "qos0-not-stored critical dev"},
		{"expired", 30, of(reading, losing(class(model.Expired, model.Lost), 5)), "messages-expired critical app"},
		{"too large", 30, of(reading, losing(class(model.Rejected, model.Lost), 5)), "messages-rejected critical app"},
		{"never acks", 30, of(func(t float64) model.Queue { return session(subscriber("app", 0, 32, t)) }),
			"stuck-consumer/no-acks critical app"},
		{"a full window that moves", 60, of(func(t float64) model.Queue { return session(subscriber("app", t, 32, 9)) }), ""},
		{"new ids", 10, trail(60, "w-8f3a91", "w-77c0de", "w-1b2e44"),
			"random-client-ids warning w-8f3a91 w-77c0de w-1b2e44"},
		{"a fleet", 10, trail(1, "w-1f3a91", "w-27c0de", "w-3b2e44"),
			fmt.Sprintf(eachOffline, "w-1f3a91", "w-27c0de", "w-3b2e44")},
		{"fixed ids", 10, trail(60, "w-1", "w-2", "w-3"), fmt.Sprintf(eachOffline, "w-1", "w-2", "w-3")},
		{"evicting each other", 40, both(replaced, func(t float64, s *model.Sample) { s.Broker.Evictions = model.Of(t) }),
			"duplicate-client-id warning app"},
		{"a flaky link", 40, both(replaced, func(_ float64, s *model.Sample) { s.Broker.Evictions = model.Of(7) }), ""},
	})
}

func TestPools(t *testing.T) {
	beside := func(strategy string, other func(t float64) model.Consumer) story {
		return of(func(t float64) model.Queue { return pool(strategy, subscriber("a", 10*t, 0, 0), other(t)) })
	}
	favoured := func(t float64) model.Consumer { return subscriber("b", 50*t, 0, 0) }
	slow := func(t float64) model.Consumer { return subscriber("b", 2*t, 32, 8*t) }
	member := of(func(t float64) model.Queue { return session(subscriber("b", 2*t, 32, 1000)) },
		losing(class(model.Overflow, model.Lost), 8), func(q *model.Queue) { q.Pool = "pool" })
	check(t, []row{
		{"even", 60, beside("sticky", func(t float64) model.Consumer { return subscriber("b", 11*t, 0, 0) }), ""},
		{"a strategy that favours one", 30, beside("sticky", favoured), "consumer-skew/strategy warning b"},
		{"a strategy that cannot", 60, beside(model.RoundRobin, favoured), ""},
		{"a slow member", 30, beside("", slow), "consumer-skew/slow-member warning b +backlog-growing"},
		{"a slow member that overflows", 30, both(beside("", slow), member),
			"queue-overflow critical b <consumer-skew; consumer-skew/slow-member warning b +backlog-growing"},
		{"an absent member", 10, beside("", func(t float64) model.Consumer { return offline("b", t+1) }),
			"consumer-skew/offline-member warning b"},
	})
}
