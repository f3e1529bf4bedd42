package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"mqtriage/model/advice"
	"mqtriage/model/diagnose"
	"mqtriage/model/history"
	"mqtriage/model/text"
)

const (
	// nameWidth is where a name in a printed table is cut. JSON has it whole.
	nameWidth = 60
	// A verdict shows only the worst queues and drops; list shows all.
	verdictRows = 20
)

// table aligns cells by their width on a terminal.
type table struct {
	// right has a ">" for each column of figures.
	right  string
	rows   [][]cell
	widths []int
}

type cell struct {
	text  string
	width int
}

func (t *table) add(texts ...string) {
	row := make([]cell, len(texts))
	for i, words := range texts {
		if row[i].text, row[i].width = Fit(words, nameWidth); i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], row[i].width)
	}
	t.rows = append(t.rows, row)
}

func (t *table) line(i int) string {
	var out strings.Builder
	for column, c := range t.rows[i] {
		gap := strings.Repeat(" ", t.widths[column]-c.width)
		if column < len(t.right) && t.right[column] == '>' {
			out.WriteString(gap + c.text + "  ")
		} else if t.widths[column] > 0 {
			out.WriteString(c.text + gap + "  ")
		}
	}
	return strings.TrimRight(out.String(), " ")
}

// printer writes lines, and keeps the first error for the end.
type printer struct {
	out   *bufio.Writer
	ascii bool
}

func (p printer) line(format string, args ...any) {
	words := fmt.Sprintf(format, args...)
	if p.ascii {
		words = ASCII(words)
	}
	_, _ = p.out.WriteString(words + "\n")
}

func (p printer) table(t *table) {
	for i := range t.rows {
		p.line("%s", t.line(i))
	}
}

// Sentence makes a line from a broker or a rule safe to print.
func Sentence(words string) string { return text.Inert(text.Clip(words, 2000)) }

// Text writes the report for a terminal.
func (r *Report) Text(w io.Writer, ascii bool) error {
	p := printer{bufio.NewWriter(w), ascii}
	if r.OverTime {
		_, verdict := r.Verdict()
		p.line("%s\n", Sentence(verdict))
	}
	for _, source := range r.Sources {
		p.line("%s  %s  %s", text.Label(source.Name), Sentence(strings.TrimSpace(source.Kind+" "+source.Broker.Version)),
			source.State(source.At))
		wrong, rest := Notes(source)
		for _, note := range append(wrong[:len(wrong):len(wrong)], rest...) {
			p.line("  %s", Sentence(note))
		}
	}
	for _, caveat := range r.caveats() {
		p.line("note: %s", Sentence(caveat))
	}
	r.printFindings(p)
	r.printQueues(p)
	if r.OverTime || len(r.Drops) > 0 {
		r.printDrops(p)
	}
	return p.out.Flush()
}

func (r *Report) printFindings(p printer) {
	if len(r.Findings) == 0 && !r.OverTime && !r.Replay {
		p.line("\nFINDINGS  none that one poll proves; mqtriage check watches for the rest")
	} else if len(r.Findings) > 0 {
		p.line("\nFINDINGS  %s", Counts(r.Findings))
	}
	for _, f := range r.Findings {
		p.line("\n%s %s  %s  %s", Mark(f.Severity), f.Severity, text.Label(f.Source), Sentence(Indent(f)+f.Summary))
		p.line("  %s, %s", Code(f), Span(f))
		for _, evidence := range f.Evidence {
			p.line("  why: %s", Sentence(evidence))
		}
		for _, remedy := range f.Remedy {
			if strings.HasPrefix(remedy, advice.CommandPrefix) {
				p.line("       %s", text.Inert(remedy))
			} else {
				p.line("  do:  %s", Sentence(remedy))
			}
		}
	}
}

func (r *Report) shownQueues() []*history.Queue {
	if r.OverTime {
		return r.Queues[:min(len(r.Queues), verdictRows)]
	}
	return r.Queues
}

func (r *Report) printQueues(p printer) {
	queues := &table{right: "  > >>"}
	consumers := &table{right: "     >>>"}
	queues.add("", "", "depth", "", "in/s", "out/s", "")
	consumers.add("", "", "", "", "", "/s", "share", "held", "")
	for _, q := range r.shownQueues() {
		outlook, _ := Outlook(q, r.At)
		past := ""
		if r.OverTime || r.Replay {
			past = Sparkline(q, r.At, r.history(), 16)
		}
		queues.add(q.Source, q.Name, Depth(q), past, text.Rate(q.Flow.In.Float()), text.Rate(q.Flow.Out.Float()), outlook)
		culprits, busiest := r.blamed.Culprits(q), Busiest(q)
		readers := Consumers(q, &r.Lens.Filter, culprits)
		if r.OverTime && len(readers) > verdictRows {
			readers = readers[:verdictRows]
		}
		for _, c := range readers {
			consumers.add(q.Source, q.Name, c.ID, c.Address, Bar(c.Load.Float()/busiest, 10), text.Rate(c.Load.Float()),
				text.Percent(c.Share.Float()), Held(c), Label(q, c, culprits))
		}
	}
	if len(r.Queues) == 0 {
		p.line("\nQUEUES  none can be seen")
		return
	}
	p.line("\nQUEUES  %s", shownOf(len(queues.rows)-1, len(r.Queues)))
	p.table(queues)
	if len(consumers.rows) > 1 {
		p.line("\nCONSUMERS")
		p.table(consumers)
	}
}

// Label is the word beside a consumer: its fault, or else what is particular about it.
func Label(q *history.Queue, r *history.Consumer, culprits map[string]*diagnose.Finding) string {
	if f := culprits[r.Key]; f != nil {
		return cmp.Or(f.Label, Remark(q, r))
	}
	return Remark(q, r)
}

func shownOf(shown, all int) string {
	if shown < all {
		return fmt.Sprintf("the first %d of %s; --format json has all", shown, text.Count(float64(all)))
	}
	return text.Count(float64(all))
}

func (r *Report) printDrops(p printer) {
	p.line("\nDROPS  lost %s since watching began", Lost(r.Totals, r.Sources))
	drops := &table{right: "    >"}
	for _, d := range r.Drops[:min(len(r.Drops), verdictRows)] {
		place, who := Where(d)
		drops.add(d.Source, d.Reason, place, who, d.Amount(), Standing(d))
	}
	if p.table(drops); len(r.Drops) > verdictRows {
		p.line("%s", shownOf(verdictRows, len(r.Drops)))
	}
}
