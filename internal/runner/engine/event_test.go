package engine

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/driftsafe/driftsafe/internal/plan"
)

const sampleStream = `{"type": "refresh_start", "@message": "a.b: Refreshing state... [id=canary]", "hook": {"resource": {"addr": "a.b"}, "id_value": "canary"}}
{"type": "apply_progress", "@message": "[id=canary]", "hook": {"resource": {"addr": "a.b"}, "action": "update", "elapsed_seconds": 70}}
{"type": "log", "@message": "canary", "state": {"secret": "canary"}}
{"type": "from_a_later_engine", "@message": "canary"}
  "a line of a printed state": "canary",
{"type": "outputs", "@message": "Outputs: 2", "outputs": {"same": {"action": "noop", "value": "canary"}, "new": {"action": "create"}}}
{"type": "planned_change", "change": {"resource": {"addr": "a.b"}, "action": "delete"}}
{"type": "planned_change", "change": {"resource": {"addr": "a.b"}, "action": "create"}}
{"type": "planned_change", "change": {"resource": {"addr": "a.a"}, "action": "from_a_later_engine"}}
{"type": "planned_change", "change": {"resource": {"addr": "module.m.data.a.b", "resource": "data.a.b"}, "action": "read"}}
`

func readStream(tb testing.TB, stream io.Reader) (log []string, p *plan.Plan) {
	tb.Helper()
	e := &Engine{Log: func(line string) { log = append(log, line) }}
	builder := outlineBuilder{drifted: map[string]bool{}}
	if _, err := io.Copy(e.eventWriter(&Result{}, builder.handleEvent), stream); err != nil {
		tb.Fatal(err)
	}
	return log, builder.plan()
}

func TestStreamGivesAnOutlineAndALogWithoutValues(t *testing.T) {
	log, p := readStream(t, iotest.OneByteReader(strings.NewReader(sampleStream)))
	if !slices.Equal(log, []string{"a.b: Refreshing state...", "a.b: Still modifying... [1m10s elapsed]"}) {
		t.Errorf("got the log %q", log)
	}
	var got []string
	for _, c := range p.Changes {
		got = append(got, c.Address+" "+string(c.Action))
	}
	if !slices.Equal(got, []string{"a.a replace", "a.b create", "a.b delete"}) || len(p.Outputs) != 1 || p.Outputs[0].Path != "new" {
		t.Errorf("got the plan %+v", p)
	}
}

func TestOutlineMustAddUp(t *testing.T) {
	for summary, want := range map[string]bool{`{"add": 2, "remove": 2}`: true, `{"add": 2, "remove": 3}`: false, "null": false} {
		builder := outlineBuilder{}
		stream := sampleStream + `{"type": "change_summary", "changes": ` + summary + "}\n"
		_, err := io.WriteString((&Engine{Log: func(string) {}}).eventWriter(&Result{}, builder.handleEvent), stream)
		if err != nil || builder.matchesSummary() != want {
			t.Errorf("got %v, %v for %s", builder.matchesSummary(), err, summary)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(sampleStream)
	f.Fuzz(func(t *testing.T, stream string) {
		_, p := readStream(t, strings.NewReader(stream))
		if !slices.IsSortedFunc(p.Changes, func(a, b plan.Change) int { return strings.Compare(a.Address, b.Address) }) {
			t.Errorf("the changes are not sorted: %+v", p.Changes)
		}
	})
}
