package report

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"time"

	"mqtriage/model/advice"
	"mqtriage/model/diagnose"
	"mqtriage/model/filter"
	"mqtriage/model/text"
	"mqtriage/sources/watch"
)

// A ticket takes only so much; the recording beside it has the rest.
const markdownTimeline = 60

// code makes a name a code span, in which nothing is a link, a mention or markup.
func code(words string) string {
	if words == "" {
		return ""
	}
	words = text.Inert(text.Clip(words, 400))
	fence := "`"
	for strings.Contains(words, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		words = " " + words + " "
	}
	return fence + words + fence
}

// fenced writes lines as a code block. Sentences hold names, so they go in one too.
func fenced(p printer, lines []string) {
	fence := "```"
	for slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, fence) }) {
		fence += "`"
	}
	p.line("\n%stext\n%s\n%s", fence, strings.Join(lines, "\n"), fence)
}

func row(p printer, cells ...string) {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	p.line("| %s |", strings.Join(cells, " | "))
}

func heading(p printer, title string, columns ...string) {
	p.line("\n## %s\n", title)
	row(p, columns...)
	p.line("|%s", strings.Repeat("---|", len(columns)))
}

// Markdown writes the report for a ticket.
func (r *Report) Markdown(w io.Writer) error {
	p := printer{out: bufio.NewWriter(w)}
	p.line("# mqtriage report, %s", r.At.Std().Format(time.DateTime+" MST"))
	if _, verdict := r.Verdict(); r.OverTime {
		word, rest, _ := strings.Cut(verdict, ": ")
		p.line("\n**%s**: %s", word, code(rest))
	}
	heading(p, "Sources", "source", "broker", "state", "watched for")
	for _, source := range r.Sources {
		row(p, code(source.Name), code(strings.TrimSpace(source.Kind+" "+source.Broker.Version)),
			string(source.State(source.At)), text.Duration(source.Watched()))
	}
	r.markFindings(p)
	r.markLoss(p)
	r.markTimeline(p)
	r.markQueues(p)
	r.markBlindSpots(p)
	return p.out.Flush()
}

// Story is a finding's evidence and remedy as plain lines.
func Story(f *diagnose.Finding) (lines []string) {
	lines = append(lines, Sentence(f.Summary), "", "Why")
	for _, evidence := range f.Evidence {
		lines = append(lines, "- "+Sentence(evidence))
	}
	lines = append(lines, "", "What to do")
	for _, remedy := range f.Remedy {
		if strings.HasPrefix(remedy, advice.CommandPrefix) {
			lines = append(lines, "  "+text.Inert(remedy))
		} else {
			lines = append(lines, "- "+Sentence(remedy))
		}
	}
	return lines
}

func (r *Report) markFindings(p printer) {
	if p.line("\n## Findings"); len(r.Findings) == 0 {
		p.line("\nNone.")
	}
	for _, f := range r.Findings {
		p.line("\n### %s %s on %s, %s", f.Severity, Code(f), strings.TrimSpace(code(f.Source)+" "+code(f.Queue)), Span(f))
		if f.CausedBy != "" {
			p.line("\nThis is a symptom of a finding above.")
		}
		var lines []string
		for _, line := range Story(f) {
			if strings.HasPrefix(line, "- ") {
				line = "- " + strings.Join(Wrap(line[2:], 98), "\n  ")
			}
			lines = append(lines, line)
		}
		fenced(p, lines)
	}
}

func (r *Report) markLoss(p printer) {
	if len(r.Drops) == 0 {
		p.line("\n## Loss\n\nNo drop was seen.")
		return
	}
	heading(p, "Loss: "+strings.ReplaceAll(Lost(r.Totals, r.Sources), "~", "about ")+" since watching began", "source",
		"reason", "count", "known as")
	for _, sum := range ByReason(r.Drops) {
		row(p, code(sum.Source), code(sum.Reason), code(sum.Amount()), Standing(sum))
	}
	heading(p, "Largest drops", "source", "reason", "where", "who", "count")
	for _, d := range r.Drops[:min(len(r.Drops), verdictRows)] {
		place, who := Where(d)
		row(p, code(d.Source), code(d.Reason), code(place), code(who), code(d.Amount()))
	}
}

func (r *Report) markTimeline(p printer) {
	changes := slices.DeleteFunc(r.Timeline(), func(c *watch.Event) bool { return !Concerns(&r.Lens.Filter, c) })
	if len(changes) > markdownTimeline {
		changes = slices.DeleteFunc(changes, func(c *watch.Event) bool { return c.Routine })
	}
	if len(changes) == 0 {
		return
	}
	heading(p, "Timeline", "time", "source", "", "what happened")
	for _, c := range changes[max(0, len(changes)-markdownTimeline):] {
		row(p, Clock(c.At), code(c.Source), strings.TrimPrefix(c.Severity.String(), "ok"), code(Happening(c)))
	}
	if earlier := len(changes) - markdownTimeline; earlier > 0 {
		p.line("\n%s came before these.", text.Plural(earlier, "change"))
	}
}

// Concerns reports whether an entry of the timeline passes a filter. A source's own always do.
func Concerns(wanted *filter.Filter, c *watch.Event) bool {
	return wanted.Empty() || c.Terms == filter.Terms{} || wanted.Passes(c.Terms, c.Text)
}

// Happening words an entry of the timeline.
func Happening(c *watch.Event) string {
	words := c.Text
	if c.Queue != "" && !strings.Contains(words, text.Label(c.Queue)) {
		words = text.Label(c.Queue) + ": " + words
	}
	if c.More > 0 {
		words += ", and " + text.Plural(c.More, "more change")
	}
	return words
}

func (r *Report) markQueues(p printer) {
	queues := r.shownQueues()
	if len(queues) == 0 {
		return
	}
	heading(p, "Queues: "+shownOf(len(queues), len(r.Queues)), "source", "queue", "depth",
		"last "+text.Duration(r.history()), "in/s", "out/s", "outlook")
	for _, q := range queues {
		outlook, _ := Outlook(q, r.At)
		history := strings.ReplaceAll(Sparkline(q, r.At, r.history(), 24), " ", "·")
		row(p, code(q.Source), code(q.Name), Depth(q), code(history), text.Rate(q.Flow.In.Float()),
			text.Rate(q.Flow.Out.Float()), code(outlook))
	}
	heading(p, "Consumers", "queue", "consumer", "address", "load", "/s", "share", "held", "")
	for _, q := range queues {
		culprits, busiest := r.blamed.Culprits(q), Busiest(q)
		readers := Consumers(q, &r.Lens.Filter, culprits)
		for _, c := range readers[:min(len(readers), verdictRows)] {
			row(p, code(q.Name), code(c.ID), code(c.Address), Bar(c.Load.Float()/busiest, 10), text.Rate(c.Load.Float()),
				text.Percent(c.Share.Float()), Held(c), code(Label(q, c, culprits)))
		}
		if more := len(readers) - verdictRows; more > 0 {
			row(p, code(q.Name), text.Count(float64(more))+" more", "", "", "", "", "", "")
		}
	}
}

func (r *Report) markBlindSpots(p printer) {
	lines := r.caveats()
	for _, source := range r.Sources {
		wrong, rest := Notes(source)
		for _, note := range slices.Concat(wrong, rest) {
			lines = append(lines, source.Name+": "+note)
		}
	}
	if p.line("\n## What could not be seen, and notes\n"); len(lines) == 0 {
		p.line("Every source was read in full.")
	}
	for _, line := range lines {
		p.line("- %s", code(line))
	}
}
