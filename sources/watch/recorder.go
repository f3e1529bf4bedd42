package watch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"mqtriage/model"
	"mqtriage/sources/recording"
)

// recorderRoom is about twenty samples of 100,000 consumers.
const recorderRoom = 64 << 20

var errDiskStalled = errors.New("the disk has not taken the last samples")

// recorder writes blocks aside, so that a slow disk holds up no poll.
type recorder struct {
	file  io.WriteCloser
	spool *Spool
}

func (w *Watcher) startRecording(file io.WriteCloser) {
	w.recorder = &recorder{file, NewSpool(file, recorderRoom, func(err error) { w.failRecording("stopped", err) })}
}

func (w *Watcher) failRecording(what string, err error) {
	w.publish(func(s *Snapshot) { s.RecordingFailure = fmt.Sprintf("recording %s: %v", what, err) })
}

// record queues a block. After one that found no room, the recording has a gap and starts afresh.
func (w *Watcher) record(t *track, block *recording.Block) {
	frame := recording.Frame(*block)
	if w.replay != nil {
		w.recorder.spool.Put(context.Background(), frame)
		return
	}
	if t.unrecordedSince != 0 {
		gap := new(recording.Encoder).Encode(&model.Sample{At: t.unrecordedSince, Failure: "the recorder fell behind"})
		gap.Source = t.number
		frame = slices.Concat(recording.Frame(gap), frame)
	}
	if w.recorder.spool.Offer(frame) {
		t.unrecordedSince = 0
		return
	}
	if t.encoder = (recording.Encoder{}); t.unrecordedSince == 0 {
		t.unrecordedSince = block.At
		w.failRecording("has a gap", errors.New("the disk fell behind"))
	}
}

// stopRecording writes out what is queued. A file that cannot be synced may not be on the disk.
func (w *Watcher) stopRecording(ctx context.Context) {
	err := errDiskStalled
	if w.recorder.spool.Close(ctx) {
		err = w.recorder.file.Close()
	}
	if err != nil && w.recorder.spool.Err() == nil {
		w.failRecording("may be incomplete", err)
	}
}
