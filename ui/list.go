package ui

import "slices"

// list is a pane's rows with a cursor. Once moved, the cursor stays on its row
// wherever that goes; until then it stays on the first, or on a log's last.
type list[T any, K comparable] struct {
	rows       []T
	key        func(T) K
	followsEnd bool

	at, top int
	pinned  bool
	pin     K
}

// setLog is set for rows that grow at their end.
func (l *list[T, K]) setLog(rows []T, key func(T) K) {
	l.followsEnd = true
	l.set(rows, key)
}

func (l *list[T, K]) set(rows []T, key func(T) K) {
	l.rows, l.key = rows, key
	switch before := l.at; {
	case l.pinned && l.seek(l.pin):
		l.top += l.at - before
	case l.pinned:
	case l.followsEnd:
		l.at = len(rows) - 1
	default:
		l.at = 0
	}
	l.at = max(0, min(l.at, len(rows)-1))
}

// seek moves the cursor to a row, if it is there.
func (l *list[T, K]) seek(key K) bool {
	if l.at < len(l.rows) && l.key(l.rows[l.at]) == key {
		return true
	}
	at := slices.IndexFunc(l.rows, func(row T) bool { return l.key(row) == key })
	if at >= 0 {
		l.at = at
	}
	return at >= 0
}

func (l *list[T, K]) step(by int) {
	l.at = max(0, min(l.at+by, len(l.rows)-1))
	if l.pinned = len(l.rows) > 0 && (!l.followsEnd || l.at < len(l.rows)-1); l.pinned {
		l.pin = l.key(l.rows[l.at])
	}
}

func (l *list[T, K]) selected() (row T, chosen bool) {
	if len(l.rows) == 0 {
		return row, false
	}
	return l.rows[l.at], true
}

func (l *list[T, K]) move(_ *Screen, by int) { l.step(by) }

func (l *list[T, K]) scroll(rows int) {
	l.top = max(0, min(max(l.top, l.at-rows+1), l.at, len(l.rows)-rows))
}

func (l *list[T, K]) wants(int) (least, most int) { return 3, 1 + max(1, len(l.rows)) }

// window is the rows to draw.
func (l *list[T, K]) window(rows int) []T {
	return l.rows[min(len(l.rows), l.top):min(len(l.rows), l.top+max(0, rows))]
}

// isSelected tests a row of the window.
func (l *list[T, K]) isSelected(i int) bool { return l.top+i == l.at }
