package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mqtriage/ui/report"
)

// lastWords is how long a run that was told to end may spend on output that nobody takes.
const lastWords = 3 * time.Second

// catchSignals turns an interrupt, a termination or a hang-up into the end of s.ctx.
func (s *session) catchSignals() {
	// A closed pipe must end a command in good order, so that a feed's rule is still deleted.
	signal.Ignore(syscall.SIGPIPE)
	endings := []os.Signal{syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	s.terminated, _ = signal.NotifyContext(context.Background(), endings...) // for the life of the process
	s.ctx, s.stop = signal.NotifyContext(s.terminated, os.Interrupt)
}

// allowExit is called once the brokers are tidy and the recording is closed. Only output is then left.
func (s *session) allowExit() {
	s.stop() // a further interrupt now ends the process
	context.AfterFunc(s.terminated, func() {
		time.Sleep(lastWords)
		os.Exit(report.ExitUnknown)
	})
}

// awaitClosedPipe calls gone when the reader of a pipe has left, without waiting for the next write.
func awaitClosedPipe(out *os.File, gone func()) {
	if info, err := out.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return
	}
	watched := []unix.PollFd{{Fd: int32(out.Fd())}}
	for {
		if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if watched[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
		gone()
	}
}

// hasJobControl reports whether a shell could resume the process. None can if it
// is in the group that leads its session, as under ssh -t.
func hasJobControl() bool {
	session, err := unix.Getsid(0)
	return err == nil && session != unix.Getpgrp() && !signal.Ignored(syscall.SIGTSTP)
}
