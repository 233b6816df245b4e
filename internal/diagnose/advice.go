package diagnose

import (
	"cmp"
	"strings"
)

// docsPage is the manual's page on classes and causes, relative to the repository.
const docsPage = "docs/classes.md"

// Names are cut to these lengths, which keeps a hint under 600 characters.
const (
	maxNameInHint    = 80
	maxAddressInHint = 280
)

// classAdvice is the hint for a finding with no known cause.
var classAdvice = map[Class]string{
	PlanChanged: "A value changed between plan and apply, and the object was not written. A new plan usually settles it. " +
		"If it comes back, look for an input that differs on every run, such as a token, a time or a generated file.",
	ActionChanged: "A value learned during the apply changed the planned action, and that action was not taken. " +
		"Read the new plan before you approve it: it may replace an object that was to be updated in place.",
	NondeterministicManifest: ManifestAdvice("", "", ""),
	NondeterministicValue: "`{attribute}` differs between two plans of the same inputs, so no plan can be applied as shown. " +
		"Feed it a stable value (keep a generated one in a `random_*` or `time_static` resource), list it in `lifecycle.ignore_changes`, " +
		"or apply the rest with `kubectl driftsafe reconcile NAME --exclude ADDRESS`.",
	ResultDiffers: "The object was written, but came back other than planned. After a create it is tainted: untaint it rather than let it be replaced. " +
		"If it comes back, write the value as the API returns it, or upgrade the provider.",
	ResourceVanished: "The provider's result could not be saved, so the object probably exists, untracked. " +
		"If so, add this block with its id; if not, approve the plan that creates it.{import}",
	InvalidPlan: "The provider broke the engine's rules while planning, and nothing was changed. " +
		"Upgrade the provider or pin the last version that worked. Setting the named attribute explicitly often avoids the bug.",
	PerpetualDiff: "The same change is back after each apply: the API rewrites the value, or something else reverts it. " +
		"Write the value as the API returns it, stop the other writer, or list the attribute in `lifecycle.ignore_changes`.",
	Interrupted: "The runner stopped during an apply, so this object may exist, untracked. " +
		"If so, add this block with its id; if not, approve the plan that creates it.{import}",
	StateNotSaved: "Objects were changed but the new state could not be stored, and the runner holds the only copy. Do not delete its pod. " +
		"Restore access to the backend, or raise the namespace's quota of Secrets; the runner keeps trying.",
	StateLost: "The state tracked resources and now reads empty or has another lineage, so an apply would create everything again. " +
		"Check the backend's settings and credentials, and restore the state from a backup.",
}

// Advise fills an empty Hint from the finding's cause, or else from its class.
func Advise(f Finding) Finding { return advise(f, "") }

// advise is Advise with one more fact. If the finding is about an empty value, empty is that value in HCL, such as
// [].
func advise(f Finding, empty string) Finding {
	if f.Hint != "" {
		return f
	}
	advice := classAdvice[f.Class]
	if e, ok := findCause(f.Cause); ok && !hasOwnAdvice(f.Class) {
		advice = e.advice
	}
	f.Hint = expand(advice, f, empty)
	return f
}

// hasOwnAdvice reports whether a class keeps its own advice even when the finding has a cause. These classes are
// concluded from more than one message, so the cause that a single message suggests would mislead.
func hasOwnAdvice(class Class) bool {
	return class == NondeterministicManifest || class == NondeterministicValue || class == Interrupted
}

// Docs returns the section of the manual that explains f.
func Docs(f Finding) string {
	if e, ok := findCause(f.Cause); ok {
		return docsPage + "#" + e.section
	}
	return docsPage + "#" + strings.ToLower(string(f.Class))
}

func findCause(cause Cause) (causeEntry, bool) {
	for _, e := range catalogue {
		if e.cause == cause {
			return e, true
		}
	}
	return causeEntry{}, false
}

// expand fills in the placeholders of an advice text. {attribute} is the last name in the path, {empty} is the empty
// value, and {import} is an import block.
func expand(advice string, f Finding, empty string) string {
	address := f.Address
	if address == "" || len(address) > maxAddressInHint {
		address = "ADDRESS"
	}
	advice = strings.ReplaceAll(advice, "{empty}", cmp.Or(empty, "<empty>"))
	if before, ok := strings.CutSuffix(advice, "{import}"); ok {
		return before + "\nimport {\n  to = " + address + "\n  id = \"<id>\"\n}"
	}
	return strings.ReplaceAll(advice, "{attribute}", shorten(lastAttribute(f.Path), maxNameInHint))
}

// lastAttribute returns the last name in a path, with the keys that follow it.
func lastAttribute(path string) string {
	start := 0
	for c := (cursor{text: path}); c.pos < len(path); {
		switch {
		case c.literal("."):
			start = c.pos
		case path[c.pos] == '[':
			c.group()
		default:
			c.pos++
		}
	}
	return cmp.Or(path[start:], "the value")
}

func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-3], "") + "..."
}

// ManifestAdvice is the hint for a NondeterministicManifest finding. object
// names the Kubernetes object, field the place in it that differs, and
// function the template function that is likely at fault. Each may be empty.
func ManifestAdvice(object, field, function string) string {
	subject := cmp.Or(shorten(object, 120), "The chart's manifest")
	if field != "" {
		subject += ": `" + shorten(field, 120) + "`"
	}
	culprit := "a template function such as `genCA`, `randAlphaNum` or `now`"
	if function != "" {
		culprit = "`" + shorten(function, 40) + "` in a template"
	}
	return subject + " differs on every render, probably from " + culprit + ". " +
		"Pin the value through the chart's values, or turn the manifest experiment off through `spec.nondeterminism.fallbackVars`. " +
		"For an urgent fix to other resources, run `kubectl driftsafe reconcile NAME --exclude ADDRESS`."
}
