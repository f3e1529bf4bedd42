package route

import "mqtriage/model"

// Junction is where messages pass from one queue to others. The empty one is none.
type Junction string

// Outlet is where a queue passes messages on: a pool to its members, and a group to where its failures go.
func Outlet(q *model.QueueInfo) Junction {
	switch {
	case q.Style == model.Pool:
		return Junction(q.ID)
	case q.Style == model.Partitioned && q.Role == "":
		return Junction(q.Scope)
	default:
		return ""
	}
}

// Inlet is the Outlet of the queues that feed this one.
func Inlet(q *model.QueueInfo) Junction {
	if q.Role == model.Retry || q.Role == model.DeadLetter {
		return Junction(q.Scope)
	}
	return Junction(q.Pool)
}
