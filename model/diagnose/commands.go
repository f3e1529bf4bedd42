package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"mqtriage/model"
)

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// longestArgument keeps an absurd name out of a command: cut short, it would name something else.
const longestArgument = 1024

// ShellQuote makes text one inert word for a shell.
func ShellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	if utf8.ValidString(text) && !strings.ContainsFunc(text, model.Unsafe) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return "$'" + quoted.String() + "'"
}

// suggest adds a command to a remedy. Commands are printed, never run.
func suggest(f *model.Finding, words ...string) {
	quoted := make([]string, len(words))
	for i, word := range words {
		if len(word) > longestArgument {
			return
		}
		quoted[i] = ShellQuote(word)
	}
	f.Remedy = append(f.Remedy, model.CommandPrefix+strings.Join(quoted, " "))
}

// suggestAdmin adds an mqadmin command about the queue's group.
func (s scene) suggestAdmin(f *model.Finding, command string, args ...string) {
	suggest(f, append([]string{"mqadmin", command, "-n", s.estate.Broker.Address, "-g", s.Scope}, args...)...)
}

// suggestReset adds the command that moves a group's offsets.
func (s scene) suggestReset(f *model.Finding, to string) {
	args := []string{"-t", s.Own, "-s", to}
	// Before 5.2 the clients apply a reset, and those built on the C++ one need it in a form of their own.
	native := s.ReadersWhere(func(r *model.Reader) bool { return r.Language == "CPP" || r.Language == "PYTHON" })
	switch {
	case len(native) == 0 || model.VersionAtLeast(s.estate.Broker.Version, "5.2"):
	case len(native) == len(s.Readers):
		args = append(args, "-c")
	default:
		advise(f, "Stop the consumers first: on this release the C++ and Python ones would ignore a reset that the others apply.")
	}
	s.suggestAdmin(f, "resetOffsetByTime", args...)
}

// suggestReadable adds the commands that let consumers read all of a topic, and change nothing else.
func (s scene) suggestReadable(f *model.Finding) {
	for _, shard := range s.Noted().Unreadable {
		where := []string{"-n", s.estate.Broker.Address, "-b", shard.Address, "-t", s.Own}
		if shard.Closed {
			shard.Permission = 6
		}
		queues := strconv.Itoa(shard.Write)
		suggest(f, slices.Concat([]string{"mqadmin", "updateTopic"}, where, []string{
			"-r", strconv.Itoa(max(shard.Read, shard.Write)), "-w", queues, "-p", strconv.Itoa(shard.Permission),
			"-o", strconv.FormatBool(shard.Ordered), "-u", strconv.FormatBool(shard.Unit), "-s", strconv.FormatBool(shard.UnitSubscribers),
		})...)
	}
}

// goesWith reports whether a queue is deleted when a connection closes.
func goesWith(q *model.QueueHistory, connection string) bool {
	only := len(q.Readers) > 0 && !slices.ContainsFunc(q.Readers, func(r model.Reader) bool { return r.Connection != connection })
	return q.Exclusive && (q.Owner == connection || only) || q.AutoDelete && only
}

// suggestDisconnect adds the command that drops one consumer's connection, unless that deletes messages.
func (s scene) suggestDisconnect(f *model.Finding, r *model.Reader) {
	if s.Style != model.Competing || r.Connection == "" {
		return
	}
	var doomed []string
	var waiting float64
	unread := false
	for _, q := range s.estate.Queues {
		if goesWith(q, r.Connection) && (q.ID == s.ID || q.Depth.Or(1) > 0) {
			doomed, waiting = append(doomed, q.Name), waiting+q.Depth.Float()
		}
		unread = unread || (q.Exclusive || q.AutoDelete) && q.Brief && q.Depth.Or(1) > 0
	}
	if len(doomed) > 0 {
		f.Remedy = slices.Insert(f.Remedy, 0, fmt.Sprintf("Do not restart it or close its connection yet: that deletes %s (exclusive or auto-delete) and the %s messages there. Another consumer would keep an auto-delete queue alive.", model.Names(doomed), model.Count(waiting)))
		return
	}
	if s.LimitsRetries {
		advise(f, "Returning a message counts towards the queue's delivery limit, and one that is at the limit is then dropped.")
	}
	if excess := s.Waiting() + r.Held.Or(0) - s.Limit.Float(); s.Limit.Float() > 0 && excess > 0 && !s.Refuses {
		advise(f, "Returning what it holds puts the queue over its limit, which evicts about %s messages.", model.Count(excess))
	}
	if s.TTL > 0 {
		advise(f, "Returned messages that are older than the TTL of %s expire at once.", model.Duration(s.TTL))
	}
	if unread {
		advise(f, "Any exclusive or auto-delete queue of the same connection is deleted with it; not all of those have been read.")
	}
	advise(f, "Closing its connection returns all that the connection holds, and work in progress is redone:")
	f.Remedy = append(f.Remedy, model.CommandPrefix+`rabbitmqctl close_connection "$(rabbitmqctl -s list_connections pid name | grep -Fw `+ShellQuote(r.Connection)+` | cut -f1)" 'closed by hand'`)
}

// adviseCapacity says how to consume at the rate of arrival.
func (s scene) adviseCapacity(f *model.Finding) {
	in, out, have := s.Flow.In.Float(), s.Flow.Out.Float(), max(1, len(s.Readers))
	each := out / float64(have)
	if s.Role == model.Broadcast {
		advise(f, "Each member reads every message, so more members will not help: make the handler faster, or raise its threads (consumeThreadMin).")
		return
	}
	if !(each > 0 && in > out) {
		advise(f, "Make the consumers faster, or add more.")
		return
	}
	need := int(in/each) + 1
	switch s.Style {
	case model.Session:
		advise(f, "Make the client faster, or run %d like it on a shared subscription ($share/GROUP/%s): each does %s/s and %s/s arrive.",
			need, model.Label(s.busiestTopic()), model.Rate(each), model.Rate(in))
	case model.Partitioned:
		advise(f, "Add %s (each does %s/s), or raise their threads (consumeThreadMin) or batch size (consumeMessageBatchMaxSize).",
			model.Plural(need-have, "consumer"), model.Rate(each))
		if need > len(s.Parts) {
			advise(f, "Only %d can work at once, one for each queue; more need more queues on the topic, and those take only new messages.", len(s.Parts))
		}
	default:
		advise(f, "Add %s to hold the backlog (each does %s/s), and more to drain it.", model.Plural(need-have, "consumer"), model.Rate(each))
	}
}

func (s scene) busiestTopic() string {
	if fill := s.Noted().Fill; len(fill) > 0 {
		return fill[0].Topic
	}
	if len(s.Topics) > 0 {
		return s.Topics[0]
	}
	return "TOPIC"
}
