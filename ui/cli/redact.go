package cli

import (
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"mqtriage/ui/report"
)

const hidden = "***"

// errorLog is the only way to standard error. It hides whatever in the user's own input could be a password.
type errorLog struct {
	out     io.Writer
	secrets []string
}

var (
	// typedPassword runs from the colon after a user to the last @.
	typedPassword = regexp.MustCompile(`(?s)^(?:[^:]*://)?[^:]*(:.+@)`)
	// shortFlag is how the flag parser quotes the rest of an argument such as -pSECRET.
	shortFlag = regexp.MustCompile(`(?s)(unknown shorthand flag: .+?) in -.*`)
)

// beware notes input that an error may come to quote.
func (l *errorLog) beware(inputs ...string) {
	for _, input := range inputs {
		if match := typedPassword.FindStringSubmatch(input); match != nil {
			quoted := strconv.Quote(match[1])
			l.secrets = append(l.secrets, match[1], quoted[1:len(quoted)-1])
			// An error may quote only a piece, as of a list that is split at commas or a path that is tidied.
			for piece := range strings.FieldsFuncSeq(match[1], func(r rune) bool { return strings.ContainsRune(":@,=/ ", r) }) {
				l.secrets = append(l.secrets, ":"+piece, piece+"@")
			}
		}
	}
}

func (l *errorLog) redact(text string) string {
	text = shortFlag.ReplaceAllString(text, "$1 (see mqtriage --help)")
	for _, secret := range l.secrets {
		mask := hidden
		if strings.HasPrefix(secret, ":") {
			mask = ":" + mask
		}
		if strings.HasSuffix(secret, "@") {
			mask += "@"
		}
		text = strings.ReplaceAll(text, secret, mask)
	}
	return text
}

func (l *errorLog) complain(text string) {
	_, _ = fmt.Fprintln(l.out, "mqtriage:", report.Sentence(l.redact(text)))
}
