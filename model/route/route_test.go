package route_test

import (
	"testing"

	"mqtriage/model/route"
)

func TestTopicMatches(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a/b", "a/b"}: true, {"a/b", "a/bc"}: false, {"a/+", "a/"}: true, {"a/+", "a"}: false, {"+/b", "a/b/c"}: false,
		{"a/#", "a"}:  true,
		{"a/#", "ab"}: false, {"#", ""}: true, {"a+/b", "ax/b"}: false, {"a+/b", "a+/b"}: true, {"a/+/#", "a/b"}: true,
		{"a/+/c", "a/b/d"}: false,
	} {
		if route.TopicMatches(pair[0], pair[1]) != want {
			t.Errorf("%q should be %t", pair, want)
		}
	}
}
