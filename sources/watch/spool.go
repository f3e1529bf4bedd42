package watch

import (
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// spoolEntries bounds the pieces in a spool, however small they are.
const spoolEntries = 4096

// Spool is a bounded queue in front of a writer that may stall, such as a disk or a pipe.
type Spool struct {
	pieces  chan []byte
	room    *semaphore.Weighted
	limit   int64
	failure atomic.Pointer[error]
	drained chan struct{}
}

// NewSpool holds up to limit bytes. It writes each piece whole, and calls failed if a write does not succeed.
func NewSpool(out io.Writer, limit int64, failed func(error)) *Spool {
	s := &Spool{pieces: make(chan []byte, spoolEntries), room: semaphore.NewWeighted(limit), limit: limit}
	s.drained = make(chan struct{})
	go func() {
		defer close(s.drained)
		for piece := range s.pieces {
			if s.Err() == nil {
				if _, err := out.Write(piece); err != nil {
					s.failure.Store(&err)
					failed(err)
				}
			}
			s.room.Release(s.weigh(piece))
		}
	}()
	return s
}

// weigh lets a piece that is over the limit in, alone.
func (s *Spool) weigh(piece []byte) int64 {
	return min(s.limit, max(int64(len(piece)), s.limit/spoolEntries+1))
}

// Offer queues a piece if there is room. It never waits.
func (s *Spool) Offer(piece []byte) bool {
	fits := s.room.TryAcquire(s.weigh(piece))
	if fits {
		s.pieces <- piece
	}
	return fits
}

// Put waits for room, until the context ends.
func (s *Spool) Put(ctx context.Context, piece []byte) bool {
	fits := s.Offer(piece)
	if !fits && s.room.Acquire(ctx, s.weigh(piece)) == nil {
		s.pieces <- piece
		return true
	}
	return fits
}

// Err is why writing has stopped, or nil.
func (s *Spool) Err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Close waits for what is queued to be written, and reports whether it was before the context ended.
func (s *Spool) Close(ctx context.Context) bool {
	close(s.pieces)
	select {
	case <-s.drained:
		return true
	case <-ctx.Done():
		return false
	}
}
