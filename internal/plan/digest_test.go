package plan_test

import (
	"testing"

	"github.com/driftsafe/driftsafe/internal/plan"
)

// Digests are stored and compared across releases, so their values must never change.
func TestDigest(t *testing.T) {
	const want = "6792a685701881d31208bf28"
	key := []byte("key")
	if got := plan.Digest(key, "ab", "c"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, other := range []string{plan.Digest(key, "a", "bc"), plan.Digest(key, "ab", "c", ""), plan.Digest([]byte("other"), "ab", "c")} {
		if other == want {
			t.Error("different input has the same digest")
		}
	}
}
