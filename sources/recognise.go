package sources

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync"

	"mqtriage/model"
)

// recognising is the source for a plain http(s) URL. It asks, without
// credentials, which broker is there, and then hands over to that adapter.
type recognising struct {
	settings Settings
	open     func(Settings) (Source, error)
	mu       sync.Mutex
	found    Source
}

func (r *recognising) adapter() Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.found
}

func (r *recognising) Poll(ctx context.Context, focus model.Focus) (model.Sample, error) {
	if r.adapter() == nil {
		kind, err := r.recognise(ctx)
		if err != nil {
			return model.Sample{}, err
		}
		r.settings.Target.Kind = kind
		found, err := r.open(r.settings)
		if err != nil {
			return model.Sample{}, err
		}
		r.mu.Lock()
		r.found = found
		r.mu.Unlock()
	}
	return r.adapter().Poll(ctx, focus)
}

func (r *recognising) recognise(ctx context.Context) (string, error) {
	api := NewAPI(r.settings.Target.Base(), &r.settings)
	defer api.Close()
	status, err := api.Call(ctx, Request{Path: "/status"})
	switch {
	case bytes.Contains(status, []byte("emqx is")):
		return EMQX, nil
	case err != nil && (Status(err) == 0 || Status(err)/100 == 3):
		return "", err
	}
	unauthorized := func(path string) bool {
		_, err := api.Call(ctx, Request{Path: path})
		return Status(err) == http.StatusUnauthorized
	}
	rabbit, emqx := unauthorized("/api/overview"), unauthorized("/api/v5/clients") || unauthorized("/api/v4/brokers")
	switch {
	case rabbit && !emqx:
		return RabbitMQ, nil
	case emqx && !rabbit:
		return EMQX, nil
	default:
		return "", fmt.Errorf(
			"cannot tell which broker is at %s: start the URL with rabbitmq:// or emqx:// (RocketMQ is read through its name "+
				"server, rocketmq://)",
			r.settings.Target.Base(),
		)
	}
}

func (r *recognising) Feed() Feed {
	if found := r.adapter(); found != nil {
		return found.Feed()
	}
	return nil
}

func (r *recognising) Close(ctx context.Context) error {
	if found := r.adapter(); found != nil {
		return found.Close(ctx)
	}
	return nil
}
