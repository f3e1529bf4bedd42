package filter

import (
	"strings"

	"mqtriage/model/route"
)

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
	isTopic := strings.IndexByte(p.lower, '/') > 0
	received := isTopic && (strings.IndexByte(terms, '#') >= 0 || strings.IndexByte(terms, '+') >= 0)
	globbed := p.pieces != nil && inOrder(terms, p.pieces) // if not in all the terms together, then in none
	if !globbed && !p.levels && !received {
		return false
	}
	for term := range strings.SplitSeq(terms, termBreak) {
		switch {
		case term == "":
		case globbed && inOrder(term, p.pieces),
			p.levels && route.TopicMatches(p.lower, term),
			received && route.TopicMatches(term, p.lower):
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

// Glob matches the whole text, with * for any run of characters.
func Glob(pattern, text string) bool {
	return inOrder(termBreak+text+termBreak, strings.Split(termBreak+pattern+termBreak, "*"))
}
