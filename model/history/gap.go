package history

import (
	"slices"
	"time"

	"mqtriage/model"
	"mqtriage/model/text"
)

// Gap is a period in which a source was not seen.
type Gap struct {
	From, To model.Time
	Why      string
}

// mostGaps is how many are listed.
const mostGaps = 100

// Coverage is the share of the time so far in which the source was seen.
func (e *Estate) Coverage() float64 {
	unseen := e.Health.Unseen
	if gap, open := e.OpenGap(); open {
		unseen += gap.To.Sub(gap.From)
	}
	if e.Health.ReadAt == 0 {
		return 0
	}
	return 1 - unseen.Seconds()/max(time.Second, e.At.Sub(e.Health.Began)).Seconds()
}

// OpenGap is the period since the last good poll, if the next was due well before now.
func (e *Estate) OpenGap() (gap Gap, open bool) {
	gap = Gap{From: e.Health.Began, To: e.At, Why: e.Health.Failure}
	if e.Health.ReadAt != 0 {
		gap.From = min(e.At, e.Health.ReadAt.Add(e.Broker.Pace))
	}
	switch {
	case gap.Why != "":
	case e.Broker.Blind:
		gap.From, gap.Why = e.Health.ReadAt, "too little of it could be read"
	case e.Health.ReadAt != 0 && e.Broker.Pace > 0 && gap.To.Sub(gap.From) > staleAfter:
		gap.Why = "no poll ended: the broker was slow, or the monitor was suspended"
	}
	return gap, gap.Why != "" && gap.To > gap.From
}

// closeGap is called when a good poll has come.
func (h *History) closeGap() {
	gap, open := h.Estate().OpenGap()
	if !open {
		return
	}
	gaps := slices.Clone(h.health.Gaps[max(0, len(h.health.Gaps)-mostGaps+1):])
	h.health.Unseen += gap.To.Sub(gap.From)
	if last := len(gaps) - 1; last >= 0 && gaps[last].To == gap.From && gaps[last].Why == gap.Why {
		gaps[last].To = gap.To
	} else {
		gaps = append(gaps, gap)
	}
	h.health.Gaps = gaps
	if silent := h.health.Failure == "" && !h.broker.Blind; silent {
		words := "not seen for " + text.Duration(gap.To.Sub(gap.From))
		h.Record(nil, words)
		h.remark(words)
	}
}
