package diagnose

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestSummarize(t *testing.T) {
	located := func(d Diagnostic) Diagnostic { return at("", d) }
	fromProvider := func(summary string) Diagnostic { return at("a_b.c", failure(summary+" "+secret, "")) }
	for _, tc := range []struct {
		d         Diagnostic
		kind      Kind
		retryable bool
		says      string
	}{
		{located(failure("No value for required variable", `The root module input variable "size" is not set, and has no default value.`)), KindConfiguration, false, `at main.tf:3: No value for required variable ("size")`},
		{located(failure("Unsupported argument", "An argument named\n\"colour\" is not expected here.")), KindConfiguration, false, `Unsupported argument ("colour")`},
		{located(failure("Invalid value for variable", "Access denied for "+secret)), KindConfiguration, false, "Invalid value for variable."},
		{located(failure("Invalid index: "+secret, "")), KindConfiguration, false, "Invalid index."},
		{located(failure("A summary of the future, "+secret, "")), KindConfiguration, false, "at main.tf:3."},
		{located(failure("Invalid count argument", "The given value "+secret+" is unsuitable.")), KindConfiguration, false, "Invalid count argument"},
		{located(failure("Invalid for_each argument", "The keys cannot be determined\nuntil apply.")), KindUnknownExpansion, false, "--target"},
		{failure("Failed to query available provider packages", "Could not retrieve the list of available versions for provider acme/acme: no available releases match"), KindConfiguration, false, "(acme/acme)"},
		{failure("Failed to install provider", "dial tcp: lookup "+secret+": no such host"), KindNetwork, true, "Failed to install provider"},
		{failure("Failed to install provider", "doesn't match any of the checksums previously recorded in the dependency lock file"), KindDependencyLock, false, "providers lock"},
		{failure("Inconsistent dependency lock file", ""), KindDependencyLock, false, ".terraform.lock.hcl"},
		{failure("Saved plan is stale", ""), KindStalePlan, true, "new plan"},
		{failure("Saved plan does not match the given state", ""), KindStalePlan, false, "swapped"},
		{failure("Failed to persist state to backend", "403 Forbidden"), KindStatePersist, false, "do not apply again"},
		{failure("Error acquiring the state lock", "Error message: AccessDenied"), KindCredentials, false, "credentials"},
		{failure("Error acquiring the state lock", "Error message: lease already exists"), KindLocked, true, "holder"},
		{at("a_b.c", failure("local-exec provisioner error", "Error running command 'echo "+secret+"': forbidden")), KindProvider, true, "Provisioner failed in a_b.c"},
		{fromProvider("StatusCode: 403, API rate limit exceeded"), KindThrottled, true, "in a_b.c at main.tf:3"},
		{fromProvider("Unexpected response code: 403"), KindCredentials, false, "spec.runner"},
		{fromProvider("ExpiredToken"), KindCredentials, true, "expired"},
		{fromProvider("connect: connection refused"), KindNetwork, true, "DNS"},
		{fromProvider("EntityAlreadyExists"), KindAlreadyExists, false, "import"},
		{fromProvider("port 429 of host 403 is closed"), KindProvider, true, "log"},
	} {
		p := Summarize([]Diagnostic{tc.d})
		if p.Kind != tc.kind || p.Retryable != tc.retryable || !strings.Contains(p.Message, tc.says) || strings.Contains(p.Message, secret) {
			t.Errorf("%s: got %+v; want %s, retryable %t, with %q", tc.d.Summary, p, tc.kind, tc.retryable, tc.says)
		}
	}
}

func TestSummarizePicksTheGravest(t *testing.T) {
	ds := []Diagnostic{{Severity: SeverityWarning, Summary: "Deprecated"}, samples[0].d}
	if p := Summarize(ds); p != (Problem{}) {
		t.Errorf("a warning and an inconsistency gave %+v", p)
	}
	for _, graver := range []struct {
		summary string
		kind    Kind
	}{{"boom", KindProvider}, {"Throttling", KindThrottled}, {"Unsupported argument", KindConfiguration}, {"Failed to save state", KindStatePersist}} {
		ds = append(ds, failure(graver.summary, ""))
		if p := Summarize(ds); p.Kind != graver.kind {
			t.Errorf("got %+v, want %s", p, graver.kind)
		}
	}
}

func TestSummarizeDescribesTheLock(t *testing.T) {
	p := Summarize(Parse(`╷
│ Error: Error acquiring the state lock
│ 
│ Error message: the lease is forbidden to others
│ Lock Info:
│   ID:        0b1c2d
│   Path:      
│   Operation: OperationTypeApply
│   Who:       runner@app-run-x1
│   Created:   2026-05-06 07:08:09.5 +0000 UTC
│   Info:      
╵
`))
	want := Lock{ID: "0b1c2d", Who: "runner@app-run-x1", Operation: "OperationTypeApply", Created: time.Date(2026, 5, 6, 7, 8, 9, 5e8, time.UTC)}
	if p.Kind != KindLocked || !p.Retryable || p.Lock == nil || *p.Lock != want {
		t.Errorf("got %+v with lock %+v", p, p.Lock)
	}
}

func TestParse(t *testing.T) {
	got := Parse(`Initializing the backend...

Warning: Deprecated

Use another.

Error: creating thing: refused

  with module.m.a_b.c["k 1"],
  on modules/m/main.tf line 12, in resource "a_b" "c":
  12:   password = "` + secret + `"
    ├────────────────
    │ var.password is "` + secret + `"

The API said
this Error: no.

Error: Bare
`)
	want := []Diagnostic{
		{Severity: SeverityWarning, Summary: "Deprecated", Detail: "Use another."},
		{
			Severity: SeverityError, Summary: "creating thing: refused", Detail: "The API said\nthis Error: no.", Address: `module.m.a_b.c["k 1"]`,
			Range:   &Range{Filename: "modules/m/main.tf", Start: Pos{Line: 12}, End: Pos{Line: 12}},
			Snippet: &Snippet{Context: `resource "a_b" "c"`},
		},
		failure("Bare", ""),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}
