package emqx

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mqtriage/model"
	"mqtriage/model/filter"
)

const (
	rulePrefix   = "mqtriage_"
	clientPrefix = "mqtriage-"
	// feedRoot is shared by all monitors, so that one guard keeps any two rules from feeding each other.
	feedRoot = "$mqtriage/"
	// dropEvents has the names of before 5.10, which work on both sides of it.
	dropEvents = `FROM "$events/message_dropped", "$events/delivery_dropped"`
	// eventFields are in the order that keptEvent reads.
	eventFields = "event, reason, topic, clientid, from_clientid, username, from_username, peerhost, peername"

	// slots is how many events a node keeps between two pulls.
	slots = 1000
	// A node republishes one event each publishGap milliseconds, and may save up for publishBurst of them.
	publishGap, publishBurst = 10, 50
)

func feedTopic(ruleID string) string {
	return feedRoot + strings.TrimPrefix(ruleID, rulePrefix) + "/drops"
}

// dropRule is the one thing that mqtriage ever installs on a broker.
type dropRule struct {
	id string
	// publishes says that it republishes its events. Otherwise it keeps them on the node, to be pulled.
	publishes bool
	filter    filter.Filter
	// until is the end of the lease, on the broker's clock.
	until model.Time
}

func (r *dropRule) sql() string {
	lease := fmt.Sprintf("timestamp < %d", r.until)
	wanted := append([]string{"NOT (topic =~ '" + feedRoot + "#')"}, filterConditions(&r.filter)...)
	selected := "kv_store_get('ID', 0) + 1 AS n"
	conditions := slices.Concat([]string{lease}, wanted, keepInSlot())
	if r.publishes {
		selected = eventFields + ", flags, node, kv_store_get('ID.skipped', 0) AS skipped"
		conditions = slices.Concat([]string{lease}, r.silenceOnceUnheard(), wanted, capRate())
	}
	return forRule(r.id, "SELECT "+selected+" "+dropEvents+" WHERE "+strings.Join(conditions, " AND "))
}

// forRule puts a rule's id into the keys of a statement, which all begin with ID.
func forRule(id, sql string) string {
	return strings.NewReplacer("'ID'", "'"+id+"'", "'ID.", "'"+id+".").Replace(sql)
}

func keepInSlot() []string {
	return []string{
		"kv_store_put('ID', n)",
		fmt.Sprintf("kv_store_put(['ID', n mod %d], json_encode([n, flags.retain, %s]))", slots, eventFields),
	}
}

// silenceOnceUnheard needs no monitor: a message of ours that reaches nobody is
// itself a drop, and on hearing of it the rule stops for the rest of its lease.
func (r *dropRule) silenceOnceUnheard() []string {
	return []string{
		fmt.Sprintf("(NOT (topic = '%s') OR kv_store_put('ID.unheard', %d))", feedTopic(r.id), r.until),
		fmt.Sprintf("kv_store_get('ID.unheard', 0) < %d", r.until),
	}
}

// capRate charges each event some time, and counts those for which none is left.
func capRate() []string {
	const spent = "kv_store_get('ID.spent', 0)"
	oldest := fmt.Sprintf("timestamp - %d", publishGap*publishBurst)
	charge := fmt.Sprintf("(%s < timestamp AND kv_store_put('ID.spent', %[1]s + %d))", spent, publishGap)
	return []string{
		fmt.Sprintf("(%s > %s OR kv_store_put('ID.spent', %[2]s))", spent, oldest),
		"(" + charge + " OR NOT (kv_store_put('ID.skipped', skipped + 1)))",
	}
}

// takeSQL reads the events that a rule has kept on a node, and removes them.
func takeSQL(id string) string {
	const slot = "['ID', i]"
	return forRule(id, fmt.Sprintf(
		`FOREACH [0..%d] AS i DO node, kv_store_get(%s) AS e, kv_store_del(%[2]s) AS taken `+
			`INCASE is_not_null(kv_store_get(%[2]s)) FROM "t"`, slots-1, slot))
}

// forgetSQL removes a rule's counters from a node.
func forgetSQL(id string) string {
	return forRule(id, `SELECT node, kv_store_del('ID') AS a, kv_store_del('ID.spent') AS b, `+
		`kv_store_del('ID.skipped') AS c, kv_store_del('ID.unheard') AS d FROM "t"`)
}

type ruleDefinition struct {
	ID          string      `json:"id"`
	Enable      bool        `json:"enable"`
	Description string      `json:"description"`
	SQL         string      `json:"sql"`
	Actions     []republish `json:"actions"`
}

type republish struct {
	Function string `json:"function"`
	Args     struct {
		Topic   string `json:"topic"`
		QoS     int    `json:"qos"`
		Retain  bool   `json:"retain"`
		Payload string `json:"payload"`
	} `json:"args"`
}

func (r *dropRule) definition() ruleDefinition {
	d := ruleDefinition{
		ID: r.id, Enable: true, Description: "temporary drop feed of mqtriage; safe to delete", SQL: r.sql(),
	}
	if r.publishes {
		action := republish{Function: "republish"}
		action.Args.Topic, action.Args.Payload = feedTopic(r.id), "${.}"
		d.Actions = append(d.Actions, action)
	}
	return d
}

var (
	lease = regexp.MustCompile(`timestamp < (\d+)`)
	ourID = regexp.MustCompile(`^` + rulePrefix + `[\w-]+$`)
)

// leaseEnd reads the lease of a rule that some mqtriage installed.
func leaseEnd(r *rule) (end model.Time, ours bool) {
	match := lease.FindStringSubmatch(r.SQL)
	if match == nil || !ourID.MatchString(r.ID) || !strings.Contains(r.SQL, feedRoot+"#") {
		return 0, false
	}
	ms, err := strconv.ParseInt(match[1], 10, 64)
	return model.Time(ms), err == nil
}
