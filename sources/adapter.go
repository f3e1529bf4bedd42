package sources

import (
	"fmt"
	"slices"
	"strings"
)

// Scheme is one way to start a source URL.
type Scheme struct {
	Name, Port string
	TLS        bool
}

// Adapter is all that the rest of the program knows of a kind of broker.
type Adapter struct {
	Kind    string
	Schemes []Scheme
	// Options are the keys that its URLs may have after a ?.
	Options      []string
	SeveralHosts bool
	Open         func(Settings) (Source, error)
}

// Adapters are the kinds of broker that can be read.
type Adapters []Adapter

// Open makes the source for a target. For an http(s) URL that first finds out which broker is there.
func (all Adapters) Open(settings Settings) (Source, error) {
	for _, adapter := range all {
		if adapter.Kind == settings.Target.Kind {
			return adapter.Open(settings)
		}
	}
	return &recognising{settings: settings, open: all.Open}, nil
}

// withWeb adds what stands for any broker with an HTTP interface.
func (all Adapters) withWeb() Adapters {
	web := Adapter{Schemes: []Scheme{{"http", "80", false}, {"https", "443", true}}}
	for _, adapter := range all {
		web.Options = append(web.Options, adapter.Options...)
	}
	return append(slices.Clone(all), web)
}

func (all Adapters) find(scheme string) (Adapter, Scheme, error) {
	var names []string
	for _, adapter := range all.withWeb() {
		for _, known := range adapter.Schemes {
			if known.Name == scheme {
				return adapter, known, nil
			}
			names = append(names, known.Name)
		}
	}
	return Adapter{}, Scheme{}, fmt.Errorf("unknown scheme %s://: use one of %s", scheme, strings.Join(names, ", "))
}
