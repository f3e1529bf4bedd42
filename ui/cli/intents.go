package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"mqtriage/model/diagnose"
)

// The config's entries that say what is meant.

type ignore struct {
	Code   string `toml:"code"`
	Source string `toml:"source"`
	Queue  string `toml:"queue"`
}

type expect struct {
	Source    string `toml:"source"`
	Queue     string `toml:"queue"`
	AckWithin string `toml:"ack_within"`
	Parked    bool   `toml:"parked"`
	Lossy     bool   `toml:"lossy"`
}

func (c *config) validateIntents() error {
	for _, entry := range c.Expect {
		within, err := time.ParseDuration(entry.AckWithin)
		switch {
		case entry.Queue == "":
			return c.fault(errors.New(`an [[expect]] needs a queue; "*" is every one`), "expect")
		case entry.AckWithin != "" && (err != nil || within <= 0):
			return c.fault(errors.New(`ack_within is a length of time, such as "10m"`), "ack_within", entry.AckWithin)
		case entry.AckWithin == "" && !entry.Parked && !entry.Lossy:
			return c.fault(errors.New("an [[expect]] needs ack_within, parked or lossy"), "expect", entry.Queue)
		}
	}
	for _, entry := range c.Ignore {
		if entry == (ignore{}) {
			return c.fault(errors.New("an [[ignore]] without code, source or queue would mute everything"), "ignore")
		} else if entry.Code != "" && !slices.Contains(diagnose.Codes, entry.Code) {
			return c.fault(fmt.Errorf("%q is no finding's code", entry.Code), "ignore", entry.Code)
		}
	}
	return nil
}

func (c *config) ignores() (list []diagnose.Ignore) {
	for _, entry := range c.Ignore {
		selector := diagnose.Selector{Source: entry.Source, Queue: entry.Queue}
		list = append(list, diagnose.Ignore{Code: entry.Code, Selector: selector})
	}
	return list
}

func (c *config) expectations() (list diagnose.Expectations) {
	for _, entry := range c.Expect {
		within, _ := time.ParseDuration(entry.AckWithin) // empty is 0
		selector := diagnose.Selector{Source: entry.Source, Queue: entry.Queue}
		list = append(list, diagnose.Expect{Selector: selector, AckWithin: within, Parked: entry.Parked, Lossy: entry.Lossy})
	}
	return list
}
