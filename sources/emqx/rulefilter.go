package emqx

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"mqtriage/model/filter"
)

// The rule applies --topic and --client, so that a storm elsewhere crowds out
// nothing that was asked for. It never leaves out what the screen's filter would show.

var clientNames = []string{"clientid", "from_clientid", "username", "from_username", "peerhost", "peername"}

func filterConditions(wanted *filter.Filter) []string {
	topicNames := []string{"topic"}
	if !wanted.Topic.Exclude {
		topicNames = append(topicNames, "clientid") // a session's queue is named by it
	}
	return append(matchAny(&wanted.Topic, topicNames), matchAny(&wanted.Client, clientNames)...)
}

func matchAny(pattern *filter.Pattern, fields []string) []string {
	if pattern.Empty() {
		return nil
	}
	form := "(is_not_null(%s) AND regex_match(%[1]s, %s))"
	if pattern.Exclude {
		form = "(is_null(%s) OR NOT (regex_match(%[1]s, %s)))" // the broker cannot evaluate NOT over AND or OR
	}
	expression := literal(asRegexp(pattern))
	conditions := make([]string, len(fields))
	for i, field := range fields {
		conditions[i] = fmt.Sprintf(form, field, expression)
	}
	if pattern.Exclude {
		return conditions
	}
	return []string{"(" + strings.Join(conditions, " OR ") + ")"}
}

// literal writes any text so that it cannot be read as SQL: the dialect has no way to escape a quote.
func literal(text string) string {
	return "base64_decode('" + base64.StdEncoding.EncodeToString([]byte(text)) + "')"
}

func asRegexp(pattern *filter.Pattern) string {
	pieces := strings.Split(pattern.Text, "*")
	for i := range pieces {
		pieces[i] = inAnyCase(pieces[i])
	}
	expression := "(?s)" + strings.Join(pieces, ".*")
	if pattern.IsTopicFilter() {
		expression += `|\A` + topicFilterRegexp(pattern.Text) + `\z`
	}
	return expression
}

func topicFilterRegexp(wanted string) string {
	var levels []string
	for level := range strings.SplitSeq(wanted, "/") {
		switch {
		case level == "#" && len(levels) == 0:
			return ".*"
		case level == "#":
			return strings.Join(levels, "/") + "(?:/.*)?"
		case level == "+":
			levels = append(levels, "[^/]*")
		default:
			levels = append(levels, inAnyCase(level))
		}
	}
	return strings.Join(levels, "/")
}

// inAnyCase spells each letter's cases out. The broker matches bytes, and its
// UTF-8 mode fails on the names that are not valid UTF-8.
func inAnyCase(text string) string {
	var out strings.Builder
	for _, letter := range text {
		cases := []string{regexp.QuoteMeta(string(letter))}
		for other := unicode.SimpleFold(letter); other != letter; other = unicode.SimpleFold(other) {
			if unicode.ToLower(other) == unicode.ToLower(letter) {
				cases = append(cases, string(other))
			}
		}
		out.WriteString("(?:" + strings.Join(cases, "|") + ")")
	}
	return out.String()
}
