package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mqtriage/sources"
)

type config struct {
	Sources  map[string]savedSource `toml:"sources"`
	Profiles map[string][]string    `toml:"profiles"`
	Ignore   []ignore               `toml:"ignore"`
	Expect   []expect               `toml:"expect"`

	path string
	text []byte
}

type savedSource struct {
	URL             string `toml:"url"`
	User            string `toml:"user"`
	PasswordEnv     string `toml:"password_env"`
	PasswordFile    string `toml:"password_file"`
	PasswordCommand string `toml:"password_command"`
	Timeout         string `toml:"timeout"`
	Probes          string `toml:"probes"`
	sources.Route
}

// readText reads a file as any editor may have saved it.
func readText(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// loadConfig reads the given file, or the user's own if there is one.
func loadConfig(path string) (config, error) {
	c := config{path: path}
	if path == "" {
		folder, err := os.UserConfigDir()
		if err != nil {
			return c, nil //nolint:nilerr // no home, so no config
		}
		c.path = filepath.Join(folder, "mqtriage", "config.toml")
	}
	var err error
	if c.text, err = readText(c.path); path == "" && errors.Is(err, fs.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, fmt.Errorf("config: %w", err)
	}
	// The library's longer messages quote the file, which may hold a password.
	err = toml.NewDecoder(bytes.NewReader(c.text)).DisallowUnknownFields().Decode(&c)
	if unknown, is := errors.AsType[*toml.StrictMissingError](err); is {
		line, _ := unknown.Errors[0].Position()
		key := strings.Join(unknown.Errors[0].Key(), ".")
		if strings.HasSuffix(key, ".password") {
			key += " (use password_env, password_file or password_command)"
		}
		return config{text: c.text}, fmt.Errorf("%s line %d: unknown key %s", c.path, line, key)
	} else if bad, is := errors.AsType[*toml.DecodeError](err); is {
		line, _ := bad.Position()
		return config{text: c.text}, fmt.Errorf("%s line %d: %s", c.path, line, plainTOMLError(bad))
	} else if err != nil {
		return config{text: c.text}, fmt.Errorf("%s: %s", c.path, plainTOMLError(err))
	}
	return c, c.validate()
}

var wrongType = regexp.MustCompile(`cannot decode TOML (\w+) into .* of type (\S+)`)

func plainTOMLError(err error) string {
	if match := wrongType.FindStringSubmatch(err.Error()); match != nil {
		wanted := map[string]string{"string": "text in quotes", "bool": "true or false",
			"[]string": `a list such as ["a", "b"]`}[match[2]]
		if wanted != "" {
			return "this value must be " + wanted + ", not a " + match[1]
		}
	}
	return strings.Replace(strings.TrimPrefix(err.Error(), "toml: "), "U+00C2 'Â'", "(perhaps a non-breaking space)", 1)
}

// fault names the line of a bad value: the first where the words have all appeared, in order.
func (c *config) fault(cause error, words ...string) error {
	number := 0
	for line := range bytes.Lines(c.text) {
		number++
		for len(words) > 0 && !bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) && bytes.Contains(line, []byte(words[0])) {
			words = words[1:]
		}
		if len(words) == 0 {
			return fmt.Errorf("%s line %d: %w", c.path, number, cause)
		}
	}
	return fmt.Errorf("%s: %w", c.path, cause)
}

// header is the title of a source's table, as it was written.
func (c *config) header(name string) string {
	if found := regexp.MustCompile(`sources\s*\.\s*["']?` + regexp.QuoteMeta(name) +
		`["']?\s*\]`).Find(c.text); found != nil {
		return string(found)
	}
	return name
}

func (c *config) validate() error {
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		s := c.Sources[name]
		ways := slices.DeleteFunc([]string{s.PasswordEnv, s.PasswordFile, s.PasswordCommand},
			func(way string) bool { return way == "" })
		if s.URL == "" {
			return c.fault(fmt.Errorf("source %q has no url", name), c.header(name))
		} else if _, err := Adapters.ParseTarget(s.URL); err != nil {
			return c.fault(err, c.header(name), "url")
		} else if len(ways) > 1 {
			return c.fault(errors.New("give only one of password_env, password_file and password_command"), c.header(name),
				"password_")
		} else if timeout, err := time.ParseDuration(s.Timeout); s.Timeout != "" && (err != nil || timeout <= 0) {
			return c.fault(errors.New(`timeout is a length of time, such as "10s"`), c.header(name), "timeout")
		} else if s.Probes != "" && !validProbes(s.Probes) {
			return c.fault(errors.New(`probes is "needed", "all" or "off"`), c.header(name), "probes")
		} else if _, err := sources.NewDialer(sources.Route{Proxy: s.Proxy}); err != nil {
			return c.fault(err, c.header(name), "proxy")
		} else if _, err := sources.NewDialer(sources.Route{Map: s.Map}); err != nil {
			return c.fault(err, c.header(name), "map")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Profiles)) {
		for _, member := range c.Profiles[name] {
			if _, saved := c.Sources[member]; !saved && !isDemo(member) && !strings.Contains(member, "://") {
				return c.fault(fmt.Errorf("profile %q lists %q, which is no saved source", name, member), "profiles", name, member)
			}
		}
	}
	return c.validateIntents()
}

// texts is everything in the file that an error may quote.
func (c *config) texts() []string {
	texts := c.names()
	for _, members := range c.Profiles {
		texts = append(texts, members...)
	}
	for _, s := range c.Sources {
		texts = append(append(texts, s.Map...), s.URL, s.User, s.CA, s.Cert, s.Key, s.Proxy)
	}
	for _, entry := range c.Ignore {
		texts = append(texts, entry.Code)
	}
	return append(texts, strings.Split(string(c.text), "\n")...)
}

func (c *config) names() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(c.Sources)), maps.Keys(c.Profiles))))
}

// resolve reads a path in the config as its writer meant it.
func (c *config) resolve(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	} else if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.path), path)
}
