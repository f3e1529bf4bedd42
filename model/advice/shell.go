package advice

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mqtriage/model/text"
)

// CommandPrefix starts a line of a remedy that is a shell command. Commands are printed, never run.
const CommandPrefix = "$ "

// longestArgument keeps an absurd name out of a command: cut short, it would name something else.
const longestArgument = 1024

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// ShellQuote makes a name one inert word for a shell.
func ShellQuote(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	if utf8.ValidString(name) && !strings.ContainsFunc(name, text.Unsafe) {
		return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	var quoted strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return "$'" + quoted.String() + "'"
}

func shellWords(words []string) (line string, fits bool) {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellQuote(word)
	}
	return strings.Join(quoted, " "), !slices.ContainsFunc(words, func(w string) bool { return len(w) > longestArgument })
}

// command adds one to the remedy.
func (p *page) command(words ...string) {
	if line, fits := shellWords(words); fits {
		p.advise("%s%s", CommandPrefix, line)
	}
}
