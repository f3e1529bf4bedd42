package sources

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Credentials never print their password.
type Credentials struct {
	User, Password string
	// Decoded says that %-escapes in the typed password were turned into characters.
	Decoded bool
}

func (c Credentials) String() string { return c.User }

// Refused explains credentials that a broker did not accept.
func (c Credentials) Refused(what string) error {
	switch {
	case c.User == "":
		return errors.New("credentials are needed: put the user in the URL, as in USER@host")
	case c.Decoded:
		return fmt.Errorf("wrong %s for %q (a literal %% in a URL's password is written %%25)", what, c.User)
	default:
		return fmt.Errorf("wrong %s for %q", what, c.User)
	}
}

const hostAndPort = `(?:\[[0-9a-fA-F:.]+\]|[\pL\pN_.-]+)(?::\d+)?`

var (
	// earlierHost finds the first place where an address could end and its path begin.
	earlierHost = regexp.MustCompile(`(?s)^(.*?@)??(` + hostAndPort + `)([/?#].*)$`)
	// pagePath is what a browser shows after a dashboard's address.
	pagePath = regexp.MustCompile(`(?s)^(/[^@#]*#/|\?[^@#]*#/|(/[^@]*)?/api/|[^@]*\?\w+=)`)
	// lastHost is an address with a port, which the name of a node never has.
	lastHost = regexp.MustCompile(`@` + `(?:\[[0-9a-fA-F:.]+\]|[\pL\pN_.-]+):\d+(?:[/?#,; ][^@]*)?$`)

	errTwoHosts = errors.New("the URL could name either of two hosts, so nothing was sent: " +
		"write @ in a password as %40, and leave out any page after the address")
)

// CutCredentials takes "user:password@" off the front of an address. A password
// may hold an @, and so may a page's path: where that leaves doubt, it refuses.
func CutCredentials(text string) (Credentials, string, error) {
	at := strings.LastIndexByte(text, '@')
	if parts := earlierHost.FindStringSubmatch(text); parts != nil && strings.Contains(parts[3], "@") {
		login, host, path := parts[1], parts[2], parts[3]
		// Taken for a host, a piece of a password is one bare word.
		inPassword := login != "" && !strings.ContainsAny(host, ".:") && host != "localhost" && lastHost.MatchString(text)
		switch {
		case pagePath.MatchString(path) || login != "" && strings.Contains(host, ":") && strings.HasPrefix(path, "#/"):
			at = len(login) - 1
		case login == "" && strings.Contains(host, ":"): // a password that begins with digits
		case !inPassword:
			return Credentials{}, "", errTwoHosts
		}
	}
	if at < 0 {
		return Credentials{}, text, nil
	}
	user, typed, _ := strings.Cut(text[:at], ":")
	password := unescape(typed)
	return Credentials{unescape(user), password, password != typed}, text[at+1:], nil
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
