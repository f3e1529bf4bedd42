package watch_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mqtriage/model"
	"mqtriage/sources"
	"mqtriage/sources/recording"
	"mqtriage/sources/watch"
)

// The compressor is made once, and must not belong to one test's simulated time.
func init() { new(recording.Encoder).Encode(&model.Sample{}) }

// disk takes nothing until a moment, and may fail to sync.
type disk struct {
	bytes.Buffer
	stalledUntil time.Time
	syncFailure  error
}

func (d *disk) Write(p []byte) (int, error) {
	time.Sleep(time.Until(d.stalledUntil))
	return d.Buffer.Write(p)
}

func (d *disk) Close() error { return d.syncFailure }

func recordTo(t *testing.T, d *disk, period time.Duration) (*watch.Watcher, *broker) {
	b := &broker{}
	entry := watch.Entry{Source: b, Clock: sources.SteadyClock(), Cost: func() model.Cost { return model.Cost{} }}
	w := watch.New([]watch.Entry{entry},
		watch.Options{Interval: time.Second, Recorder: d, Log: slog.New(slog.DiscardHandler)})
	w.Run(t.Context(), period)
	w.Close()
	return w, b
}

func TestAStalledDiskHoldsUpNoPollAndLeavesAMarkedGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{stalledUntil: time.Now().Add(5000 * time.Second)}
		w, b := recordTo(t, d, 5100*time.Second)
		if failure := w.Snapshot().RecordingFailure; b.polls != 5101 || !strings.Contains(failure, "has a gap") {
			t.Errorf("%d polls, and %q", b.polls, failure)
		}
		path := t.TempDir() + "/r"
		file, _ := recording.Create(path, recording.Header{Sources: []recording.Origin{{Name: "b"}}})
		_, _ = file.Write(d.Bytes())
		_ = file.Close()
		reader, err := recording.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		replay := watch.Replay(reader, watch.Options{})
		replay.Once(t.Context())
		if s := replay.Snapshot(); s.Damage != "" || s.At != w.Snapshot().At ||
			!strings.Contains(s.Timeline()[0].Text, "the recorder fell behind") {
			t.Errorf("%+v", s)
		}
	})
}

func TestAFailedSyncIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := recordTo(t, &disk{syncFailure: errors.New("input/output error")}, time.Second)
		if failure := w.Snapshot().RecordingFailure; failure != "recording may be incomplete: input/output error" {
			t.Error(failure)
		}
	})
}
