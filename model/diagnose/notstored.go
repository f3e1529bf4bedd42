package diagnose

import (
	"mqtriage/model"
	"mqtriage/model/history"
)

// QoS0NotStored is the code for unacknowledged traffic that an offline session does not keep.
const QoS0NotStored = "qos0-not-stored"

var qos0NotStored = rule{
	code: QoS0NotStored, ofQueue: notStored, ofEstate: unplaced(StoreWhileAway, gone(model.NotStored)),
}

// NotStored is such a loss.
type NotStored struct {
	soleCause
	Loss *history.Loss
}

func notStored(s scene) *Finding {
	loss := s.RecentLoss(s.estate.At, model.NotStored)
	if !s.need("messages were lately not stored", loss != nil) || len(s.Consumers) == 0 {
		return nil
	}
	f := newFinding(Critical, NotStored{Loss: loss}, do(StoreWhileAway)).blame(&s.Consumers[0])
	return s.accountFor(f, loss)
}
