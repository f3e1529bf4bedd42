package model

import (
	"strings"
)

const (
	termBreak = "\x00"
	// maxTermReaders bounds how many of a queue's consumers its findings and
	// drops can be found by, beyond those they name.
	maxTermReaders = 64
)

// Terms are the words a row is found by, in lower case.
type Terms struct{ Topics, Clients string }

// NewTerms makes terms from names.
func NewTerms(topics, clients []string) Terms {
	return Terms{joinTerms(topics...), joinTerms(clients...)}
}

// With adds other terms.
func (t Terms) With(other Terms) Terms {
	return Terms{t.Topics + termBreak + other.Topics, t.Clients + termBreak + other.Clients}
}

func joinTerms(words ...string) string { return strings.ToLower(strings.Join(words, termBreak)) }

// Terms are those of the queue and its consumers.
func (q *QueueHistory) Terms() Terms {
	clients := make([]string, min(len(q.Readers), maxTermReaders))
	for i := range clients {
		clients[i] = q.Readers[i].terms
	}
	return Terms{q.topicTerms, strings.Join(clients, termBreak)}
}

// Pattern is what a user types to find rows: a substring in any case, with *
// globs or MQTT wildcards, and a leading ! to exclude. The empty one passes all.
type Pattern struct {
	Text    string // without the !
	Exclude bool
	lower   string
	pieces  []string // between stars
	levels  bool     // it has MQTT wildcards
}

// ParsePattern reads a pattern. Any text is one.
func ParsePattern(text string) Pattern {
	var p Pattern
	p.Text, p.Exclude = strings.CutPrefix(strings.TrimSpace(text), "!")
	p.Text = strings.TrimSpace(strings.ReplaceAll(p.Text, termBreak, ""))
	p.lower = strings.ToLower(p.Text)
	if strings.Contains(p.lower, "*") {
		p.pieces = strings.Split(p.lower, "*")
	}
	for level := range strings.SplitSeq(p.lower, "/") {
		p.levels = p.levels || level == "+" || level == "#"
	}
	return p
}

// Empty reports whether the pattern passes everything.
func (p *Pattern) Empty() bool { return p.Text == "" }

// IsTopicFilter reports whether the pattern uses MQTT wildcards.
func (p *Pattern) IsTopicFilter() bool { return p.levels }

func (p *Pattern) String() string {
	if p.Exclude {
		return "!" + p.Text
	}
	return p.Text
}

func (p *Pattern) finds(terms string) bool {
	if p.pieces == nil && strings.Contains(terms, p.lower) {
		return true
	}
	// A whole topic also finds the subscriptions that would receive it.
	subscription := strings.IndexByte(p.lower, '/') > 0 && (strings.IndexByte(terms, '#') >= 0 || strings.IndexByte(terms, '+') >= 0)
	if p.pieces == nil && !p.levels && !subscription {
		return false
	}
	globbed := p.pieces != nil && inOrder(terms, p.pieces) // if not in all the terms together, then in none
	for terms != "" && (globbed || p.levels || subscription) {
		term := terms
		if end := strings.IndexByte(terms, termBreak[0]); end >= 0 {
			term, terms = terms[:end], terms[end+1:]
		} else {
			terms = ""
		}
		if term != "" && (globbed && inOrder(term, p.pieces) ||
			p.levels && TopicMatches(p.lower, term) || subscription && TopicMatches(term, p.lower)) {
			return true
		}
	}
	return false
}

func (p *Pattern) passes(terms string) bool { return p.Empty() || p.finds(terms) != p.Exclude }

func inOrder(text string, pieces []string) bool {
	for _, piece := range pieces {
		var found bool
		if _, text, found = strings.Cut(text, piece); !found {
			return false
		}
	}
	return true
}

// glob matches the whole text, with * for any run of characters.
func glob(pattern, text string) bool {
	return inOrder(termBreak+text+termBreak, strings.Split(termBreak+pattern+termBreak, "*"))
}

// TopicMatches reports whether an MQTT topic filter covers a topic.
func TopicMatches(filter, topic string) bool {
	t := 0
	for f := 0; f < len(filter); f++ {
		wild := (filter[f] == '+' || filter[f] == '#') && (f == 0 || filter[f-1] == '/') && (f+1 == len(filter) || filter[f+1] == '/')
		switch {
		case wild && filter[f] == '#':
			return true
		case wild:
			for t < len(topic) && topic[t] != '/' {
				t++
			}
		case t < len(topic) && topic[t] == filter[f]:
			t++
		default:
			return t == len(topic) && filter[f:] == "/#"
		}
	}
	return t == len(topic)
}

// Filter narrows what is shown. It never changes a share or a verdict.
type Filter struct{ Topic, Client, Any Pattern }

// Empty reports whether the filter passes everything.
func (f *Filter) Empty() bool { return f.Topic.Empty() && f.Client.Empty() && f.Any.Empty() }

// Passes tests a row by its terms. Words are further text for the Any pattern.
func (f *Filter) Passes(t Terms, words ...string) bool {
	if !f.Topic.passes(t.Topics) || !f.Client.passes(t.Clients) {
		return false
	}
	return f.Any.Empty() ||
		(f.Any.finds(t.Topics) || f.Any.finds(t.Clients) || f.Any.finds(joinTerms(words...))) != f.Any.Exclude
}

// Queue passes a queue that matches, or has a consumer that does.
func (f *Filter) Queue(q *QueueHistory) bool {
	if !f.Topic.passes(q.topicTerms) {
		return false
	}
	named := !f.Any.Empty() && f.Any.finds(q.topicTerms)
	if len(q.Readers) == 0 {
		return f.reader("", named)
	}
	for i := range q.Readers {
		if f.reader(q.Readers[i].terms, named) {
			return true
		}
	}
	return false
}

// Readers lists the consumers of a queue that pass.
func (f *Filter) Readers(q *QueueHistory) []*Reader {
	named := !f.Any.Empty() && f.Any.finds(q.topicTerms)
	return q.ReadersWhere(func(r *Reader) bool { return f.reader(r.terms, named) })
}

func (f *Filter) reader(terms string, queueNamed bool) bool {
	return f.Client.passes(terms) && (f.Any.Empty() || (queueNamed || f.Any.finds(terms)) != f.Any.Exclude)
}

// Drop tests a line of the drop log. Remarks always pass.
func (f *Filter) Drop(d *Drop) bool { return d.Mark != "" || f.Passes(d.terms, d.Reason) }

// Terms are the words the drop is found by.
func (d *Drop) Terms() Terms { return d.terms }

// AlarmCode is the finding that concerns every row, and so passes any filter.
const AlarmCode = "broker-alarm"

// Finding tests a finding.
func (f *Filter) Finding(finding *Finding) bool {
	return finding.Code == AlarmCode || f.Passes(finding.Terms, finding.Code, finding.Cause)
}
