package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/tfstate/jsonstream"
)

// event is one line of the engine's -json output. Its message can contain an object's id.
type event struct {
	Type       string               `json:"type"`
	Message    string               `json:"@message"`
	Diagnostic *diagnose.Diagnostic `json:"diagnostic"`
	Change     struct {
		Resource  resource            `json:"resource"`
		Previous  resource            `json:"previous_resource"`
		Action    string              `json:"action"`
		Reason    string              `json:"reason"`
		Importing *jsonstream.Ignored `json:"importing"`
	} `json:"change"`
	Hook struct {
		Resource resource   `json:"resource"`
		Action   hookAction `json:"action"`
		ID       string     `json:"id_value"`
		Elapsed  float64    `json:"elapsed_seconds"`
	} `json:"hook"`
	Invocation invocation    `json:"invocation"`
	Summary    *changeCounts `json:"changes"`
	Outputs    map[string]struct {
		Action string `json:"action"`
	} `json:"outputs"`
	// State is the whole state, which the engine prints when it can save it nowhere.
	State json.RawMessage `json:"state"`
}

// changeCounts counts a plan's creates, updates, deletes and invoked actions.
type changeCounts struct {
	Add    int `json:"add"`
	Change int `json:"change"`
	Remove int `json:"remove"`
	Invoke int `json:"action_invocation"`
}

type resource struct {
	Address string `json:"addr"`
	// Local is the address within the module.
	Local string `json:"resource"`
	Type  string `json:"resource_type"`
}

func (r resource) managed() bool {
	return !strings.HasPrefix(r.Local, "data.") && !strings.HasPrefix(r.Local, "ephemeral.")
}

// logWords has two words for each action in the log: one for while it runs, and one for when it has ended.
var logWords = map[string][2]string{
	"create":  {"Creating", "Creation"},
	"read":    {"Reading", "Read"},
	"update":  {"Modifying", "Modifications"},
	"replace": {"Replacing", "Replacement"},
	"delete":  {"Destroying", "Destruction"},
	"open":    {"Opening", "Opening"},
	"renew":   {"Renewing", "Renewal"},
	"close":   {"Closing", "Closing"},
}

// logLine returns the event for the log, with no id and no value, or "" to leave it out.
func (e *event) logLine() string {
	address, elapsed := e.Hook.Resource.Address, time.Duration(e.Hook.Elapsed)*time.Second
	verb, known := logWords[string(e.Hook.Action)]
	if !known {
		verb = [2]string{"Working", "Work"}
	}
	switch strings.Replace(e.Type, "ephemeral_op_", "apply_", 1) {
	case "refresh_start":
		return address + ": Refreshing state..."
	case "apply_start":
		return fmt.Sprintf("%s: %s...", address, verb[0])
	case "apply_progress":
		return fmt.Sprintf("%s: Still %s... [%s elapsed]", address, strings.ToLower(verb[0]), elapsed)
	case "apply_complete":
		return fmt.Sprintf("%s: %s complete after %s", address, verb[1], elapsed)
	case "apply_errored":
		return fmt.Sprintf("%s: %s errored after %s", address, verb[1], elapsed)
	case "log", "planned_change", "resource_drift", "change_summary",
		"provision_start", "provision_progress", "provision_complete", "provision_errored",
		"planned_action_invocation", "action_start", "action_progress", "action_complete", "action_errored":
		if e.State == nil {
			return e.Message
		}
	}
	return ""
}

// LineWriter is a writer that calls Each for each complete line, without its line ending.
type LineWriter struct {
	Each func(line []byte)

	partial []byte
}

// Write implements io.Writer.
func (l *LineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		l.partial = append(l.partial, part...)
		if part[len(part)-1] == '\n' {
			l.Each(bytes.TrimRight(l.partial, "\r\n"))
			l.partial = nil
		}
	}
	return len(p), nil
}

// eventWriter returns a writer for the engine's -json output. For each event, it adds any diagnostic to result, calls
// handleEvent and writes a log line. A line that is not an event could contain a secret, so it is dropped.
func (e *Engine) eventWriter(result *Result, handleEvent func(*event)) *LineWriter {
	return &LineWriter{Each: func(line []byte) {
		var ev event
		if json.Unmarshal(line, &ev) != nil {
			return
		}
		if ev.Diagnostic != nil {
			result.Diagnostics = append(result.Diagnostics, *ev.Diagnostic)
		}
		handleEvent(&ev)
		if text := ev.logLine(); text != "" {
			e.Log(text)
		}
	}}
}

// outlineBuilder gathers a plan from its events.
type outlineBuilder struct {
	changes []plan.Change
	outputs []plan.Field
	drifted map[string]bool
	summary *changeCounts
}

var actions = map[string]plan.Action{
	"create": plan.Create, "update": plan.Update, "delete": plan.Delete, "replace": plan.Replace,
	"remove": plan.Forget, "forget": plan.Forget, "move": plan.Keep, "import": plan.Keep, "noop": plan.Keep,
}

func (o *outlineBuilder) handleEvent(e *event) {
	switch c := e.Change; {
	case e.Type == "resource_drift":
		o.drifted[c.Resource.Address] = true
	case e.Type == "change_summary":
		o.summary = e.Summary
	case e.Type == "outputs":
		for _, name := range slices.Sorted(maps.Keys(e.Outputs)) {
			if e.Outputs[name].Action != "noop" {
				o.outputs = append(o.outputs, plan.Field{Path: name})
			}
		}
	case e.Type == "planned_action_invocation":
		o.changes = append(o.changes, e.Invocation.change())
	case e.Type == "planned_change" && c.Resource.managed():
		change := plan.Change{
			Address: c.Resource.Address, Type: c.Resource.Type, MovedFrom: c.Previous.Address, Tainted: c.Reason == "tainted",
			Action: cmp.Or(actions[c.Action], plan.Replace), // An unknown action from a newer engine counts as the most dangerous one.
		}
		if c.Importing != nil || c.Action == "import" {
			change.Import = "import"
		}
		o.changes = append(o.changes, change)
	}
}

// matchesSummary says whether the changes are as many as the engine has counted.
func (o *outlineBuilder) matchesSummary() bool {
	var seen changeCounts
	for _, c := range o.changes {
		if c.Action.Creates() {
			seen.Add++
		}
		if c.Action.Destroys() {
			seen.Remove++
		}
		if c.Action == plan.Update {
			seen.Change++
		}
		if c.Action == plan.Invoke {
			seen.Invoke++
		}
	}
	return o.summary != nil && seen == *o.summary
}

func (o *outlineBuilder) plan() *plan.Plan {
	for i, c := range o.changes {
		o.changes[i].Outside = o.drifted[c.Address] || o.drifted[c.MovedFrom]
	}
	// The events have no deposed keys to sort by. But a deposed object is only ever deleted or forgotten, so those
	// actions sort last.
	last := func(c plan.Change) int { return slices.Index([]plan.Action{plan.Delete, plan.Forget}, c.Action) }
	slices.SortFunc(o.changes, func(a, b plan.Change) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(last(a), last(b)), CompareTriggers(a, b))
	})
	return &plan.Plan{Changes: o.changes, Outputs: o.outputs}
}
