package sources

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

var beforeCrash atomic.Pointer[func()]

// BeforeCrash sets what to do, such as restoring the terminal, when a job panics.
func BeforeCrash(tidy func()) { beforeCrash.Store(&tidy) }

// Jobs is an errgroup for jobs that keep their own results, so that one failure never hides the others.
type Jobs struct{ group errgroup.Group }

// AtMost makes Jobs whose Go waits while that many are running.
func AtMost(limit int) *Jobs {
	j := &Jobs{}
	j.group.SetLimit(limit)
	return j
}

// Go starts a job.
func (j *Jobs) Go(job func()) {
	j.group.Go(func() error {
		finished := false
		defer func() {
			if tidy := beforeCrash.Load(); !finished && tidy != nil {
				(*tidy)()
			}
		}()
		job()
		finished = true
		return nil
	})
}

// Wait returns when every job has ended.
func (j *Jobs) Wait() { _ = j.group.Wait() }

// Background starts a job that nobody waits for.
func Background(job func()) { new(Jobs).Go(job) }
