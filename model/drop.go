package model

// LossKind is why messages did not reach a consumer, in no broker's words.
type LossKind string

// The kinds of loss. Each is also the reason given where a broker has no word.
const (
	NoSubscriber LossKind = "no-subscriber"
	Overflow     LossKind = "max-length"
	NotStored    LossKind = "not-stored"
	Expired      LossKind = "expired"
	Rejected     LossKind = "rejected"
	RetryLimit   LossKind = "delivery-limit"
	Discarded    LossKind = "discarded" // with its session or queue, or by a purge
	Skipped      LossKind = "offset-skip"
	Failed       LossKind = "dead-letter"
	Harmless     LossKind = "harmless"
)

// Fate says whether dropped messages are really gone.
type Fate string

// The fates of a dropped message.
const (
	Lost      Fate = "lost"
	Kept      Fate = "kept" // returned, dead-lettered, or never meant to arrive
	Uncertain Fate = "uncertain"
)

// Certainty says how a drop is known.
type Certainty string

// From most to least certain.
const (
	Event    Certainty = "event"
	Counted  Certainty = "counted"
	Inferred Certainty = "inferred"
)

// Cause is one way of dropping messages.
type Cause struct {
	Kind   LossKind
	Reason string // the broker's word
	Fate   Fate
}

// LossCount is a cumulative count of one cause.
type LossCount struct {
	Cause
	Total int64
}

// LossCounter is a broker's exact counter. Those without a Publisher add up to
// the whole loss of their cause; the others only put names to parts of it.
type LossCounter struct {
	LossCount
	Part      string `json:",omitempty"` // the node or channel that keeps it
	Topic     string `json:",omitempty"`
	Publisher string `json:",omitempty"`
	Scope     string `json:",omitempty"`
	// Echo counts the monitor's own messages among the others, to take them out.
	Echo bool `json:",omitempty"`
	// Unlabelled says that only the queues' gauges can tell where it happened.
	Unlabelled bool `json:",omitempty"`
}

// DropKey is what makes two drops repeats of each other.
type DropKey struct {
	Cause
	Certainty Certainty
	// Estimate marks an inferred count that is not a lower bound, or a share of
	// a counted total that is scaled from a sample of events.
	Estimate  bool   `json:",omitempty"`
	QueueID   string `json:",omitempty"`
	Queue     string `json:",omitempty"`
	Topic     string `json:",omitempty"`
	Scope     string `json:",omitempty"` // the virtual host of Topic
	Client    string `json:",omitempty"` // who should have received it
	Publisher string `json:",omitempty"`
}

// Drop is a number of messages dropped alike. With a Mark it is instead a
// remark in the log.
type Drop struct {
	DropKey
	Count       int64
	First, Last Time `json:",omitempty"`
	// Aliases are the user names and addresses of its Client and Publisher.
	Aliases []string `json:",omitempty"`
	Source  string   `json:"-"`
	Mark    string   `json:"-"`
	terms   Terms
}

// Named reports whether anything is known about where the drop happened.
func (k *DropKey) Named() bool {
	return k.QueueID != "" || k.Topic != "" || k.Client != "" || k.Publisher != ""
}

// Scaled reports whether it stands for events that a sample left out.
func (k *DropKey) Scaled() bool { return k.Estimate && k.Certainty == Counted }

// Amount writes the count with its certainty: ×5, ≥403 or ~40.
func (d *Drop) Amount() string {
	sign := "×"
	if d.Estimate {
		sign = "~"
	} else if d.Certainty == Inferred {
		sign = "≥"
	}
	return sign + Count(float64(d.Count))
}

// Totals adds up drops by their fate.
type Totals struct {
	Lost, Kept, Uncertain int64
	// Inferred and Estimated say that Lost includes such figures.
	Inferred, Estimated bool
}

// Add counts one drop.
func (t *Totals) Add(d *Drop) {
	switch d.Fate {
	case Lost:
		t.Lost += d.Count
		t.Inferred = t.Inferred || d.Certainty == Inferred
		t.Estimated = t.Estimated || d.Estimate && !d.Scaled()
	case Kept:
		t.Kept += d.Count
	default:
		t.Uncertain += d.Count
	}
}
