package rabbitmq

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"mqtriage/model/text"
	"mqtriage/sources"
)

// rights is what the user may not see. The broker hides it behind empty lists.
type rights struct {
	tagsRead, vhostsRead sources.Schedule
	lacksTag             bool
	deniedVhosts         []string
}

func (r *rights) hides(queueID string) bool {
	vhost, _, _ := strings.Cut(queueID, "\x00")
	return slices.Contains(r.deniedVhosts, vhost)
}

type whoami struct {
	Tags []string `json:"tags"`
}

func (p *poll) readTags() {
	if !p.rights.tagsRead.Due(p.sample.At, time.Minute) {
		return
	}
	if user, err := fetch[whoami](p, sources.Request{Path: "/whoami"}); err == nil {
		p.rights.tagsRead.Done(p.sample.At)
		p.rights.lacksTag = !slices.Contains(user.Tags, "monitoring") && !slices.Contains(user.Tags, "administrator")
	}
}

// findHiddenVhosts asks about the virtual hosts that showed no queue, when the
// broker counts more queues than it listed.
func (p *poll) findHiddenVhosts(shrank bool) {
	const mostAsked = 20
	if p.vhost != "" || p.overview.Totals.Queues <= len(p.known) && !p.overview.DisableStats {
		p.rights.deniedVhosts = nil
		return
	}
	if !shrank && !p.rights.vhostsRead.Due(p.sample.At, time.Minute) {
		return
	}
	p.rights.vhostsRead.Done(p.sample.At)
	vhosts, err := list[exchange](p, "/vhosts", "name")
	if err != nil {
		return
	}
	seen := map[string]bool{}
	for id := range p.known {
		vhost, _, _ := strings.Cut(id, "\x00")
		seen[vhost] = true
	}
	vhosts = slices.DeleteFunc(vhosts, func(v exchange) bool { return seen[v.Name] })
	p.rights.deniedVhosts = nil
	for _, vhost := range vhosts[:min(len(vhosts), mostAsked)] {
		request := sources.Request{
			Path: "/queues/" + url.PathEscape(vhost.Name), Query: url.Values{"disable_stats": {"true"}, "columns": {"name"}},
		}
		if _, err := fetch[[]queue](p, request); sources.Status(err) == http.StatusUnauthorized {
			p.rights.deniedVhosts = append(p.rights.deniedVhosts, vhost.Name)
		}
	}
}

func (p *poll) reportRights() {
	broker, user := p.sample.Broker, p.settings.Target.User
	if p.rights.lacksTag {
		p.problem("user %q lacks the monitoring tag: other users' channels and the nodes are hidden", user)
	}
	if denied := p.rights.deniedVhosts; len(denied) > 0 {
		p.problem(
			"user %q has no permission entry on vhost %s, so its queues are hidden; an empty one (^$ three times) will do", user,
			text.Names(denied),
		)
	}
	if p.overview.DisableStats {
		p.problem("statistics are off (management.disable_stats or disable_metrics_collector): only depths can be read")
	} else if !p.overview.counts() {
		p.problem("rates_mode is none: depths and unacked counts can be read, rates cannot")
	}
	broker.Blind = p.rights.lacksTag || !p.overview.counts() || len(p.known) == 0 && len(p.rights.deniedVhosts) > 0
	slices.Sort(broker.Problems)
}
