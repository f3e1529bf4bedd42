package diagnose_test

import (
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mqtriage/model"
	"mqtriage/model/diagnose"
)

func TestTheManualHasOneEntryForEachCode(t *testing.T) {
	manual, err := os.ReadFile("../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	var entries []string
	for _, match := range regexp.MustCompile("(?m)^### `(.+)`").FindAllSubmatch(manual, -1) {
		entries = append(entries, string(match[1]))
	}
	if slices.Sort(entries); !slices.Equal(entries, slices.Sorted(slices.Values(diagnose.Codes))) {
		t.Errorf("the manual has %q", entries)
	}
}

func TestAFindingHoldsThroughNoiseAndClearsWithItsCause(t *testing.T) {
	r := play(120, func(t float64, s *model.Sample) {
		if t < 60 && math.Mod(t, 10) == 0 {
			s.Broker.Alarms = []model.Alarm{{Cause: model.LowMemory, Node: "n"}}
		}
	})
	if len(r.raised) != 1 || len(r.cleared) != 1 || len(r.Active()) != 0 || r.raised[0].ID != r.cleared[0].ID {
		t.Errorf("raised %d times and cleared %d times", len(r.raised), len(r.cleared))
	}
}

func TestSeverityFallsOnlyAfterAWhile(t *testing.T) {
	easing := func(t float64, s *model.Sample) {
		s.Broker.Alarms = []model.Alarm{{Cause: model.LowDisk, Node: "n", Stops: t <= 20}}
	}
	if soon, later := play(30, easing).Active()[0], play(40, easing).Active()[0]; soon.Severity != diagnose.Critical ||
		later.Severity != diagnose.Warning {
		t.Error(soon.Severity, later.Severity)
	}
}

func TestFindingsThatLookTheSameKeepApart(t *testing.T) {
	active := play(10, alarm(model.Alarm{Cause: "cpu", Detail: "a"}, model.Alarm{Cause: "cpu", Detail: "b"})).Active()
	if len(active) != 2 || active[0].ID == active[1].ID || active[0].Key == active[1].Key {
		t.Errorf("%+v", active)
	}
	if strings.Contains(active[0].Summary, "down") {
		t.Error("an unknown alarm is called a dead node:", active[0].Summary)
	}
}

// As in EMQX capture 43: one client's many dead topics are named, and another's are only counted.
func TestACountWithoutNamesDoesNotReplaceManyDeadEnds(t *testing.T) {
	named := both(sent("a"), sent("b"), sent("c"), sent("d"), sent("e"), sent("f"), sent("g"))
	r := play(90, both(for20s(named), counter(class(model.NoSubscriber, model.Uncertain), perSecond(9)),
		func(_ float64, s *model.Sample) { s.Broker.Feed = model.FeedFiltered }))
	first, last := r.raised[0], r.raised[len(r.raised)-1]
	if first.Severity != diagnose.Warning || last.Severity != diagnose.Info || first.Key == last.Key {
		t.Errorf("%+v, and then %+v", first, last)
	}
}
