package recording

import (
	"encoding/binary"
	"math"

	"mqtriage/model"
)

// A figure is written as a varint, against its value in the row's last sample.
const (
	same = iota
	unknown
	raw // followed by 8 bytes
	// From here on: a zigzag difference, shifted left, with the low bit set for tenths.
	firstDifference
)

const largestExact = 1 << 50

func scaled(n model.Num, scale float64) int64 {
	if v := math.Round(n.Or(0) * scale); math.Abs(v) < largestExact {
		return int64(v)
	}
	return 0
}

var scales = [2]float64{1, 10}

func appendFigure(out []byte, n, before model.Num) []byte {
	if n == before {
		return append(out, same)
	} else if !n.Known() {
		return append(out, unknown)
	}
	for tenths, scale := range scales {
		if whole := scaled(n, scale); model.Of(float64(whole)/scale) == n {
			difference := whole - scaled(before, scale)
			return binary.AppendUvarint(out, firstDifference+(uint64(difference<<1^difference>>63)<<1|uint64(tenths)))
		}
	}
	return binary.BigEndian.AppendUint64(append(out, raw), math.Float64bits(n.Float()))
}

// numbers reads varints, and remembers if they ran out.
type numbers struct {
	rest   []byte
	broken bool
}

func (r *numbers) unsigned() uint64 {
	v, size := binary.Uvarint(r.rest)
	r.rest, r.broken = r.rest[max(0, size):], r.broken || size <= 0
	return v
}

func (r *numbers) signed() int64 { return unzigzag(r.unsigned()) }

func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

func (r *numbers) figure(before model.Num) model.Num {
	switch code := r.unsigned(); {
	case code == same:
		return before
	case code >= firstDifference:
		code -= firstDifference
		scale := scales[code&1]
		return model.Of(float64(scaled(before, scale)+unzigzag(code>>1)) / scale)
	case code == raw && len(r.rest) >= 8:
		bits := binary.BigEndian.Uint64(r.rest)
		r.rest = r.rest[8:]
		return model.Of(math.Float64frombits(bits))
	default:
		r.broken = r.broken || code == raw
		return model.Num{}
	}
}
