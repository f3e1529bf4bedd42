package report_test

import (
	"strings"
	"testing"

	"mqtriage/model"
	"mqtriage/sources/watch"
	"mqtriage/ui/report"
)

func TestLinesThatTheReaderMissedAreCountedAndTheFindingsToldAgain(t *testing.T) {
	standing := &model.Finding{Code: "no-consumer", Severity: model.Critical, Source: "jobs", Summary: "nobody consumes resize"}
	source := &watch.SourceView{Estate: &model.Estate{Name: "jobs", Broker: &model.Broker{}}, Findings: []*model.Finding{standing}}
	stream, news := report.NewStream(watch.Lens{}, false, false), watch.News{Source: source, Marks: []string{"one", "two"}}
	for range 3 {
		stream.Lines(news)
		stream.Missed()
	}
	if lines := string(stream.Lines(news)); !strings.Contains(lines, "6 lines were left out") || !strings.Contains(lines, standing.Summary) {
		t.Error(lines)
	}
	if lines := string(stream.Lines(news)); strings.Count(lines, "\n") != 2 {
		t.Error(lines)
	}
}
