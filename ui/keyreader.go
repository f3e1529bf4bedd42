package ui

import (
	"regexp"
	"time"

	"mqtriage/model"

	tea "github.com/charmbracelet/bubbletea"
)

// keyReader undoes what a slow link does to keys: several arrive as one, and one arrives in pieces.
type keyReader struct {
	// partial is the start of what may be an escape sequence.
	partial string
	at      model.Time
}

var (
	sequenceEnd = regexp.MustCompile(`^[\[O]([ABCDHFZ]|[1-6]~)`)
	sequences   = map[string]tea.KeyType{
		"A": tea.KeyUp, "B": tea.KeyDown, "C": tea.KeyRight, "D": tea.KeyLeft, "H": tea.KeyHome, "F": tea.KeyEnd,
		"Z":  tea.KeyShiftTab,
		"1~": tea.KeyHome, "2~": tea.KeyInsert, "3~": tea.KeyDelete, "4~": tea.KeyEnd, "5~": tea.KeyPgUp, "6~": tea.KeyPgDown,
	}
)

func (r *keyReader) split(message tea.KeyMsg, now model.Time) (keys []tea.KeyMsg) {
	partial, runes := r.partial, string(message.Runes)
	r.partial = ""
	if message.Alt && runes == "[" {
		r.partial, r.at = "\x1b[", now
		return nil
	} else if message.Alt { // esc, and another key right behind it
		keys, message.Alt = append(keys, tea.KeyMsg{Type: tea.KeyEsc}), false
	}
	if message.Type == tea.KeyEsc {
		r.partial, r.at = "\x1b", now
	}
	if message.Type != tea.KeyRunes || message.Paste {
		return append(keys, message)
	}
	if partial != "" && now.Sub(r.at) < time.Second {
		if match := sequenceEnd.FindStringSubmatch(partial[1:] + runes); match != nil {
			keys, runes = append(keys, tea.KeyMsg{Type: sequences[match[1]]}), (partial[1:] + runes)[len(match[0]):]
		}
	}
	for _, single := range runes {
		keys = append(keys, tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{single}})
	}
	return keys
}
