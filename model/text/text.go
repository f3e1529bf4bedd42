// Package text writes figures and names for people, and makes text from outside safe to show.
package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Count writes a whole number with separators, and unknown as "?".
func Count(v float64) string {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return "?"
	}
	digits := strconv.FormatFloat(math.Abs(math.Round(v)), 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if v <= -0.5 {
		return "-" + digits
	}
	return digits
}

// Rate writes a rate, with a decimal only where it matters.
func Rate(v float64) string {
	if size := math.Abs(v); size >= 0.05 && size < 9.95 {
		return strings.TrimSuffix(strconv.FormatFloat(v, 'f', 1, 64), ".0")
	}
	return Count(v)
}

// Percent writes a share of 1.
func Percent(share float64) string {
	if math.IsNaN(share) {
		return "?"
	}
	return Count(100*share) + "%"
}

// Duration writes a length of time as people say it: 75s, 32m, 2h10m, 3d.
func Duration(d time.Duration) string { return Seconds(d.Seconds()) }

// Seconds is Duration for a figure that may be unknown or huge.
func Seconds(s float64) string {
	minutes := int64(math.Round(s / 60))
	switch {
	case math.IsNaN(s) || math.IsInf(s, 0):
		return "?"
	case s < 99.5:
		return Count(max(0, s)) + "s"
	case s >= 48*3600:
		return Count(s/86400) + "d"
	case minutes < 100:
		return fmt.Sprintf("%dm", minutes)
	case minutes%60 == 0 || minutes > 600:
		return Count(s/3600) + "h"
	default:
		return fmt.Sprintf("%dh%02dm", minutes/60, minutes%60)
	}
}

// Plural writes a count with its noun: "1 consumer", "3 consumers".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(float64(n)) + " " + noun + "s"
}

// Unsafe reports whether a character could act on a terminal or reorder text.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r >= 0x61c && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Inert makes text from outside safe to show: controls become visible escapes.
func Inert(text string) string {
	if !strings.ContainsFunc(text, Unsafe) && utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if Unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Clip cuts text to at most limit characters.
func Clip(text string, limit int) string {
	count, cut := 0, 0
	for i := range text {
		if count++; count == limit {
			cut = i
		} else if count > limit {
			return text[:cut] + "…"
		}
	}
	return text
}

// Label is a name made fit for a sentence: inert, and not endless.
func Label(name string) string { return Inert(Clip(name, 80)) }

// Names lists a few names and counts the rest.
func Names(names []string) string {
	switch len(names) {
	case 0:
		return "nobody"
	case 1:
		return Label(names[0])
	case 2:
		return Label(names[0]) + " and " + Label(names[1])
	case 3:
		return Label(names[0]) + ", " + Names(names[1:])
	default:
		return fmt.Sprintf("%s, %s and %s more", Label(names[0]), Label(names[1]), Count(float64(len(names)-2)))
	}
}

// Verb picks the form that agrees with a count.
func Verb(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Amount writes a count with how it is known: 5, at least ≥403, or about ~40.
func Amount(count int64, estimate, lowerBound bool) string {
	switch figure := Count(float64(count)); {
	case estimate:
		return "~" + figure
	case lowerBound:
		return "≥" + figure
	default:
		return figure
	}
}
