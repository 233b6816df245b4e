package plan_test

import (
	"testing"

	"github.com/driftsafe/driftsafe/internal/plan"
)

func TestCanonical(t *testing.T) {
	for path, want := range map[string]string{
		``:                                  ``,
		`.a[0].b`:                           `.a[0].b`,
		`a.b`:                               `.a.b`,
		`.tags["team"]["a.b"]`:              `.tags.team["a.b"]`,
		`.tags["0"]["[...]"].c`:             `.tags["0"]["[...]"].c`,
		`.tags["q\"\u00e9"]`:                `.tags["q\"é"]`,
		`.set[...].value`:                   `.set`,
		`.resources["secret/v1/default/x"]`: `.resources["secret/v1/default/x"]`,
		`.a["open`:                          `.a`,
	} {
		if got := plan.Canonical(path); got != want {
			t.Errorf("Canonical(%s) = %s, want %s", path, got, want)
		}
	}
}

func FuzzCanonical(f *testing.F) {
	f.Add(`.a["b.c"][0]["d"][...].e`)
	f.Fuzz(func(t *testing.T, path string) {
		if once := plan.Canonical(path); plan.Canonical(once) != once {
			t.Errorf("%q became %q, and then %q", path, once, plan.Canonical(once))
		}
	})
}
