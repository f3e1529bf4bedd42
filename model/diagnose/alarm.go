package diagnose

import "mqtriage/model"

// BrokerAlarm is the code for a node in trouble. Filters never hide it.
const BrokerAlarm = "broker-alarm"

var brokerAlarm = rule{code: BrokerAlarm, ofEstate: alarms, explains: []link{
	{reach: sameNode, when: model.NodeDown, symptoms: []string{BacklogLost, NoConsumer, StuckConsumer}},
}}

// Alarm is what the broker itself reports.
type Alarm struct{ model.Alarm }

func (a Alarm) cause() string { return a.Cause }

func alarms(s survey) (found []*Finding) {
	for _, alarm := range s.Broker.Alarms {
		f := newFinding(Warning, Alarm{alarm})
		f.About, f.Publishers, f.node = alarm.Cause+" "+alarm.Node, alarm.Blocked, alarm.Node
		if alarm.Stops || alarm.Cause == model.NodeDown {
			f.Severity = Critical
		}
		switch alarm.Cause {
		case model.LowMemory:
			f.advise(do(FreeMemory))
		case model.LowDisk:
			f.advise(do(FreeDisk))
		case model.NodeDown:
			f.advise(do(ReviveNode))
		default:
			f.advise(do(ReadBrokerLog))
		}
		found = append(found, f)
	}
	return found
}
