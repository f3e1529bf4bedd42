package cli

import (
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"

	"mqtriage/ui/report"
)

// errorLog is the only way to standard error. It hides whatever in the user's own input could be a password.
type errorLog struct {
	out     io.Writer
	secrets []string
}

// shortFlag is how the flag parser quotes the rest of an argument such as -pSECRET.
var shortFlag = regexp.MustCompile(`(?s)(unknown shorthand flag: .+?) in -.*`)

// beware notes input that an error may come to quote. A password runs from some colon to the last @.
func (l *errorLog) beware(inputs ...string) {
	for _, input := range inputs {
		login := input[:strings.LastIndexByte(input, '@')+1]
		for i := range len(login) {
			if secret := login[i:]; secret[0] == ':' && !strings.HasPrefix(secret, "://") {
				quoted := strconv.Quote(secret)
				l.secrets = append(l.secrets, secret, quoted[1:len(quoted)-1], path.Clean(secret))
			}
		}
	}
}

func (l *errorLog) redact(text string) string {
	text = shortFlag.ReplaceAllString(text, "$1 (see mqtriage --help)")
	for _, secret := range l.secrets {
		text = strings.ReplaceAll(text, secret, ":***@")
	}
	return text
}

func (l *errorLog) complain(text string) {
	_, _ = fmt.Fprintln(l.out, "mqtriage:", report.Sentence(l.redact(text)))
}
