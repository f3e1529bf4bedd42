// Package model is what a source reports, for any broker: queues, consumers,
// drops and alarms. It holds types only. Its folders keep the history, count the
// loss, diagnose and advise; none of them does I/O or reads a clock.
package model

import (
	"math"
	"strconv"
	"time"
)

// Num is a figure that may be unknown. The zero value is unknown, so a field
// that an adapter never filled cannot pass for 0.
type Num struct {
	// Bits is exported only so that a Num can be stored.
	Bits uint64
}

const unknownBits = 0x7FF8000000000001 // a NaN

// Of makes a figure. NaN and the infinities are unknown.
func Of(v float64) Num {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return Num{}
	}
	return Num{math.Float64bits(v) ^ unknownBits}
}

// OfInt makes a known figure from a whole number.
func OfInt[T ~int | ~int64](v T) Num { return Of(float64(v)) }

// Float is the value, or NaN when unknown: arithmetic then stays unknown and
// every comparison is false.
func (n Num) Float() float64 { return math.Float64frombits(n.Bits ^ unknownBits) }

// Known reports whether there is a value.
func (n Num) Known() bool { return n.Bits != 0 }

// Above is false for an unknown figure, and so are the comparisons that follow.
func (n Num) Above(x float64) bool { return n.Float() > x }

// AtLeast reports whether it is known, and x or more.
func (n Num) AtLeast(x float64) bool { return n.Float() >= x }

// Below reports whether it is known, and less than x.
func (n Num) Below(x float64) bool { return n.Float() < x }

// Is reports whether it is known, and exactly x.
func (n Num) Is(x float64) bool { return n.Float() == x }

// Or is the value, or fallback when unknown.
func (n Num) Or(fallback float64) float64 {
	if n.Known() {
		return n.Float()
	}
	return fallback
}

// Else is n, or other when n is unknown.
func (n Num) Else(other Num) Num {
	if n.Known() {
		return n
	}
	return other
}

// MarshalJSON writes null for unknown.
func (n Num) MarshalJSON() ([]byte, error) {
	if !n.Known() {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, n.Float(), 'f', -1, 64), nil
}

// UnmarshalJSON reads anything but a number ("infinity", null) as unknown.
func (n *Num) UnmarshalJSON(text []byte) error {
	*n = Num{}
	if v, err := strconv.ParseFloat(string(text), 64); err == nil {
		*n = Of(v)
	}
	return nil
}

// Time is milliseconds since the Unix epoch, on the monitor's clock. Zero is
// "never" or "not known".
type Time int64

// TimeOf converts from the standard type.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Std converts to the standard type.
func (t Time) Std() time.Time { return time.UnixMilli(int64(t)) }

// Add moves t by d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub is the time from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t-earlier) * time.Millisecond }

// Point is a value from a moment on.
type Point struct {
	At    Time    `json:"At"`
	Value float64 `json:"Value"`
}
