package watch_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"mqtriage/model"
	"mqtriage/model/history"
	"mqtriage/sources"
	"mqtriage/sources/watch"
)

// broker takes a fixed time over each poll.
type broker struct {
	sources.Source
	takes time.Duration
	polls int
}

func (*broker) Feed() sources.Feed { return nil }

func (b *broker) Poll(ctx context.Context, _ model.Focus) (model.Sample, error) {
	b.polls++
	at := model.TimeOf(time.Now())
	select {
	case <-time.After(b.takes):
	case <-ctx.Done():
	}
	return model.Sample{At: at, Broker: &model.Broker{}}, nil
}

func TestASlowBrokerIsSparedAndHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quick, slow, hung := &broker{takes: time.Millisecond}, &broker{takes: 5 * time.Second}, &broker{takes: time.Hour}
		var entries []watch.Entry
		for _, b := range []*broker{quick, slow, hung} {
			entries = append(
				entries,
				watch.Entry{Source: b, Clock: sources.SteadyClock(), Cost: func() model.Cost { return model.Cost{} }},
			)
		}
		w := watch.New(entries, watch.Options{Interval: 2 * time.Second, Log: slog.New(slog.DiscardHandler)})
		ctx, stop := context.WithTimeout(t.Context(), 99*time.Second)
		defer stop()
		if w.Run(ctx, 0); quick.polls != 50 || slow.polls != 5 || hung.polls != 1 {
			t.Errorf("polls: %d of the quick broker, %d of the slow and %d of the hung", quick.polls, slow.polls, hung.polls)
		}
		source := w.Snapshot().Sources[0]
		if now, later := source.State(source.At), source.State(source.At.Add(time.Minute)); now != history.OK ||
			later != history.Stale {
			t.Errorf("it is %s, and %s after a minute of silence", now, later)
		}
	})
}

func (*broker) Close(context.Context) error { return nil }
