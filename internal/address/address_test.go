package address_test

import (
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/address"
)

var canonicalForms = map[string]string{
	`a.b`:                           `a.b`,
	" a.b\n":                        `a.b`,
	`a . b [ 01 ]`:                  `a.b[1]`,
	`a.b[1e2]`:                      `a.b[100]`,
	`a.b["1"]`:                      `a.b["1"]`,
	`a.b["\u0041"]`:                 `a.b["A"]`,
	`a.b["x.y[\"z\"]\n"]`:           `a.b["x.y[\"z\"]\n"]`,
	`a.b["$${x}"]`:                  `a.b["$${x}"]`,
	`a.b["größe"]`:                  `a.b["größe"]`,
	`a.module`:                      `a.module`,
	`data.a.b[0]`:                   `data.a.b[0]`,
	`module.net`:                    `module.net`,
	`module.data.data.a.data`:       `module.data.data.a.data`,
	`module.a["x"].module.b[2]`:     `module.a["x"].module.b[2]`,
	`module.a["x"].my-type.my-name`: `module.a["x"].my-type.my-name`,
}

var notAddresses = []string{
	``, `a`, `a.`, `a[0]`, `module`, `data.a`, `module.a.b`, `a.b.c`, `a[0].b`, `a.b[0][1]`, `a.b[key]`, `a.b[*]`, `a.b.0`, `a.b[`,
	`a.b[-1]`, `a.b[1.5]`, `a.b[1e999999999]`, `a.b[1e-9999]`, `a.b[1e99999999999999999999]`, `a.b[true]`, `a.b["${x}"]`,
	`a.b c.d`, `a.b,c.d`, `-target=a.b`, "a.\xff",
}

func TestCanonicalWritesAnAddressAsTheEnginesDo(t *testing.T) {
	for written, want := range canonicalForms {
		if got, err := address.Canonical(written); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", written, got, err, want)
		}
	}
}

func TestTheErrorSaysHowToWriteAnAddress(t *testing.T) {
	for _, written := range notAddresses {
		if got, err := address.Canonical(written); err == nil || !strings.Contains(err.Error(), "such as aws_instance.web") {
			t.Errorf("%s: got %.80s, %v", written, got, err)
		}
	}
}

func FuzzCanonical(f *testing.F) {
	for written := range canonicalForms {
		f.Add(written)
	}
	for _, written := range notAddresses {
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		canonical, err := address.Canonical(written)
		if err != nil {
			return
		}
		if again, err := address.Canonical(canonical); again != canonical || err != nil {
			t.Errorf("%q became %q, and then %q, %v", written, canonical, again, err)
		}
	})
}
