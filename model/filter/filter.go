// Package filter matches what a user types against the names of rows.
package filter

import "strings"

const termBreak = "\x00"

// Terms are the words a row is found by, in lower case.
type Terms struct{ Topics, Clients string }

// NewTerms makes terms from names.
func NewTerms(topics, clients []string) Terms { return Terms{Join(topics...), Join(clients...)} }

// With adds other terms.
func (t Terms) With(other Terms) Terms {
	return Terms{t.Topics + termBreak + other.Topics, t.Clients + termBreak + other.Clients}
}

// Join makes one side of Terms from names.
func Join(names ...string) string { return strings.ToLower(strings.Join(names, termBreak)) }

// Filter narrows what is shown. It never changes a share or a verdict.
type Filter struct{ Topic, Client, Any Pattern }

// Empty reports whether the filter passes everything.
func (f *Filter) Empty() bool { return f.Topic.Empty() && f.Client.Empty() && f.Any.Empty() }

// Passes tests a row by its terms. Words are further text for the Any pattern.
func (f *Filter) Passes(t Terms, words ...string) bool {
	if !f.Topic.passes(t.Topics) || !f.Client.passes(t.Clients) {
		return false
	}
	if f.Any.Empty() {
		return true
	}
	found := f.Any.finds(t.Topics) || f.Any.finds(t.Clients) || len(words) > 0 && f.Any.finds(Join(words...))
	return found != f.Any.Exclude
}
