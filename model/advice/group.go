package advice

import (
	"cmp"
	"fmt"
	"slices"

	"mqtriage/model/diagnose"
	"mqtriage/model/text"
)

// mostAlike is how many findings of one kind are shown apart.
const mostAlike = 5

// groupVariant marks the key of a finding that stands for several.
const groupVariant = "\x00group"

type kind struct {
	source, code, cause, causedBy, family string
	severity                              diagnose.Severity
}

// Arrange makes sorted findings fit to read: it merges those that are one fault on several queues, and crowds with
// one problem, and puts each symptom after its cause. It comes after filtering, so a filter still finds each one.
func Arrange(findings []*diagnose.Finding) []*diagnose.Finding {
	standsFor := map[string]string{}
	findings = merge(findings, 1, standsFor, func(f *diagnose.Finding) (kind, bool) {
		return kind{f.Source, f.Code, f.Cause, f.CausedBy, f.Family, 0}, f.Family != ""
	})
	findings = merge(findings, mostAlike, standsFor, func(f *diagnose.Finding) (kind, bool) {
		return kind{f.Source, f.Code, f.Cause, "", "", f.Severity}, f.Code != diagnose.BrokerAlarm
	})
	return nest(findings, standsFor)
}

// merge notes in standsFor which finding took the place of each.
func merge(
	findings []*diagnose.Finding, most int, standsFor map[string]string, kindOf func(*diagnose.Finding) (kind, bool),
) (merged []*diagnose.Finding) {
	alike := map[kind][]*diagnose.Finding{}
	for _, f := range findings {
		if k, groups := kindOf(f); groups {
			alike[k] = append(alike[k], f)
		}
	}
	linked := slices.ContainsFunc(findings, func(f *diagnose.Finding) bool { return f.CausedBy != "" })
	for _, f := range findings {
		k, groups := kindOf(f)
		switch members := alike[k]; {
		case !groups || len(members) <= most:
			merged = append(merged, f)
		case members[0] == f:
			merged = append(merged, standIn(members, k.family))
			for i := 0; linked && i < len(members); i++ {
				standsFor[members[i].ID] = merged[len(merged)-1].ID
			}
		}
	}
	return merged
}

// standIn makes one finding for several, with the worst one's story.
func standIn(members []*diagnose.Finding, family string) *diagnose.Finding {
	f := *members[0]
	f.About, f.Variant = f.Cause+family, groupVariant+f.Severity.String()
	f.Queues, f.Clients, f.Publishers = make([]string, 0, len(members)), make([]string, 0, len(members)), nil
	for _, member := range members {
		if len(member.Queues) > 0 {
			f.Queues = append(f.Queues, member.Queues...)
		} else {
			f.Queues = append(f.Queues, cmp.Or(member.Queue, member.About))
		}
		f.Clients, f.Publishers = append(f.Clients, member.Clients...), append(f.Publishers, member.Publishers...)
		f.Since, f.Until = min(f.Since, member.Since), max(f.Until, member.Until)
		if member.CausedBy != f.CausedBy {
			f.CausedBy = ""
		}
	}
	if slices.ContainsFunc(members, func(member *diagnose.Finding) bool { return member.Until == 0 }) {
		f.Until = 0
	}
	if family != "" {
		slices.Sort(f.Clients)
	} else {
		f.Summary = fmt.Sprintf("%s alike, such as: %s", text.Count(float64(len(f.Queues))), f.Summary)
	}
	f.Clients, f.Publishers = slices.Compact(f.Clients), slices.Compact(f.Publishers)
	f.Evidence = append(slices.Clone(f.Evidence), "The same holds for "+text.Names(f.Queues[1:])+".")
	return &f
}

// nest puts each cause where the worst of it and its symptoms stood, with the symptoms after it.
// A symptom whose cause is not among the findings stands alone.
func nest(findings []*diagnose.Finding, standsFor map[string]string) (nested []*diagnose.Finding) {
	byID := make(map[string]*diagnose.Finding, len(findings))
	for _, f := range findings {
		byID[f.ID] = f
	}
	causeOf := func(f *diagnose.Finding) *diagnose.Finding {
		if f.CausedBy == "" {
			return nil
		}
		id := cmp.Or(standsFor[f.CausedBy], f.CausedBy)
		return byID[cmp.Or(standsFor[id], id)]
	}
	symptoms := map[*diagnose.Finding][]*diagnose.Finding{}
	for _, f := range findings {
		if cause := causeOf(f); cause != nil {
			symptoms[cause] = append(symptoms[cause], f)
		}
	}
	placed := map[*diagnose.Finding]bool{}
	var place func(f *diagnose.Finding, causeID string)
	place = func(f *diagnose.Finding, causeID string) {
		linked := *f
		linked.CausedBy, placed[f], nested = causeID, true, append(nested, &linked)
		for _, symptom := range symptoms[f] {
			place(symptom, f.ID)
		}
	}
	for _, f := range findings {
		root := f
		for causeOf(root) != nil {
			root = causeOf(root)
		}
		if !placed[root] {
			place(root, "")
		}
	}
	return nested
}
