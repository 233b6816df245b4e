package diagnose

import (
	"regexp"
	"strings"
)

// verdict is what an ordinary error means and what to do about it.
type verdict struct {
	kind      Kind
	retryable bool
	label     string
	advice    string
}

var (
	misconfigured = verdict{KindConfiguration, false, "Configuration error", "Correct the module or its variables; the run's log has the full text."}
	unsetVariable = verdict{KindConfiguration, false, "Configuration error", "Set it in spec.vars or spec.varsFrom."}
	wrongEngine   = verdict{KindConfiguration, false, "Configuration error", "Set spec.engine to a version that the module and its state allow."}
	notOffered    = verdict{KindConfiguration, false, "Configuration error", "Check the source and version, and that the registry or mirror offers them."}
	denied        = verdict{KindCredentials, false, "Credentials missing or refused", "Check the credentials in spec.runner and what they are allowed to do."}
	expired       = verdict{KindCredentials, true, "Credentials expired", "A new run gets new short-lived credentials; renew any that are stored in a Secret."}
	throttled     = verdict{KindThrottled, true, "Throttled by the API", "If it persists, run fewer workspaces at once or raise the API's rate limit."}
	unreachable   = verdict{KindNetwork, true, "Network error", "If it persists, check the endpoint, DNS, proxies and network policies from the runner's pod."}
	notFetched    = verdict{KindNetwork, true, "Download or backend error", "If it persists, check that the runner's pod reaches the registry, mirror or backend."}
	exists        = verdict{KindAlreadyExists, false, "Object already exists", "Adopt it with an import block, or choose another name."}
	locked        = verdict{KindLocked, true, "State is locked", "Wait for the holder to finish; unlock it only if the holder is dead."}
	stale         = verdict{KindStalePlan, true, "Plan is out of date", "A new plan is needed; if it recurs, something else writes this state."}
	swapped       = verdict{KindStalePlan, false, "State was swapped", "Check that the backend's settings point to this workspace's state."}
	checksum      = verdict{KindDependencyLock, false, "A provider's checksum is not in .terraform.lock.hcl",
		"If that file was written for another platform, run `providers lock` for the runner's. Otherwise the download was altered: check the mirror."}
	lockFile   = verdict{KindDependencyLock, false, "Lock file does not fit", "Run `providers lock` for the runner's platform and commit .terraform.lock.hcl."}
	unexpanded = verdict{KindUnknownExpansion, false, "Instances unknown until apply",
		"Derive count and for_each keys from values known at plan, or first apply what they depend on with `kubectl driftsafe reconcile NAME --target ADDRESS`."}
	unsaved       = verdict{KindStatePersist, false, "State not saved", "Restore access to the backend, and do not apply again before the state is stored."}
	provisioner   = verdict{KindProvider, true, "Provisioner failed", "The run's log has its output."}
	providerError = verdict{KindProvider, true, "Provider error", "The run's log has the full text."}
)

// coreError is a set of summaries that the engine's core writes. The patterns
// admit no free text, so what they match may be shown.
type coreError struct {
	summary *regexp.Regexp
	verdict verdict
	// wraps marks summaries whose detail is another system's error, which decides if it is known.
	wraps bool
}

func summaries(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)(?:[:.]|$)`)
}

var coreErrors = []coreError{
	{verdict: unsaved, summary: summaries(`Failed to (?:save state|persist state to backend|create local state file|serialize state)`, `Error saving state`)},
	{verdict: locked, wraps: true, summary: summaries(`Error (?:acquiring|releasing) the state lock`, `Error locking state`)},
	{verdict: stale, summary: summaries(`Saved plan is stale`, `Cannot apply incomplete plan`)},
	{verdict: swapped, summary: summaries(`Saved plan does not match the given state`)},
	{verdict: lockFile, summary: summaries(`Inconsistent dependency lock file`, `Provider dependency changes detected`, `Required plugins are not installed`)},
	{verdict: unsetVariable, summary: summaries(`No value for required variable`)},
	{verdict: wrongEngine, summary: summaries(`Unsupported (?:Terraform|OpenTofu) Core version`, `Incompatible module`, `Unsupported state file format`)},
	{verdict: notFetched, wraps: true, summary: summaries(
		`Failed to (?:query available provider packages|install provider|resolve provider packages|download module|get existing workspaces|load state)`,
		`Error (?:accessing remote module registry|refreshing state|loading state)`)},
	{verdict: notOffered, summary: summaries(`Module not found`, `Unresolvable module version constraint`, `Incompatible provider version`)},
	{verdict: provisioner, summary: summaries(`(?:local-exec|remote-exec|file) provisioner error`)},
	{verdict: providerError, summary: summaries(`Plugin did not respond`, `Plugin error`, `Request cancell?ed`, `Failed to load plugin schemas`)},
	{verdict: misconfigured, summary: summaries(
		`Unsupported (?:argument|attribute|block type|operator)`,
		`Missing (?:required argument|required provider|resource instance key|newline after argument|attribute separator|item separator|expression|key/value separator|map element|name for \w{1,12})`,
		`Reference to undeclared (?:input variable|local value|resource|module|output value)`,
		`Invalid (?:for_each argument|for_each set argument|count argument|dynamic for_each value|expression|reference|index|character|operand|function argument|`+
			`block definition|multi-line string|template interpolation value|resource type|data source|type specification|default value for variable|`+
			`value for (?:input )?variable|value for module argument|provider configuration|module source address|version constraint|backend configuration argument|`+
			`single-argument block definition|escape sequence|target(?: address)?|import id argument)`,
		`Duplicate (?:variable declaration|output definition|local value definition|module call|provider configuration|required providers configuration|backend configuration|object key|resource "[\w-]{1,80}" configuration)`,
		`Argument or block definition required`, `Unclosed configuration block`, `Unterminated template string`, `Attribute redefined`, `Extraneous label for \w{1,12}`,
		`Incorrect attribute value type`, `Inconsistent conditional result types`, `Error in function call`, `Call to unknown function`,
		`(?:Not enough|Too many) function arguments`, `Attempt to (?:get attribute from|index) null value`, `Iteration over null value`,
		`(?:Variables|Function calls) not allowed`, `Unsuitable value type`, `Cycle`, `Self-referential block`,
		`(?:Resource|Module output value) (?:pre|post)condition failed`, `Output refers to sensitive values`, `Instance cannot be destroyed`,
		`Provider configuration not present`, `No configuration files`, `Unreadable module directory`, `Module not installed`,
		`Value for undeclared variable`, `Failed to read variables file`, `Backend (?:initialization required|configuration changed)`,
		`Cannot import non-existent remote object`, `Configuration for import target does not exist`, `No such resource instance`, `Resource instance is not tainted`)},
}

// safeName matches the starts of core's details that quote a name from the
// configuration, never a value.
var safeName = regexp.MustCompile(strings.ReplaceAll(`^(?:`+strings.Join([]string{
	`The root module input variable NAME is not set`,
	`An argument named NAME is not expected here`,
	`The argument NAME is required`,
	`Blocks of type NAME are not expected here`,
	`An? (?:input variable|local value) with the name NAME has not been declared`,
	`A (?:managed|data) resource "[\w-]+" NAME has not been declared`,
	`No module call named NAME is declared`,
	`There is no function named NAME`,
	`Call to function NAME failed`,
	`Inappropriate value for attribute NAME`,
	`The provider \S+ does not support (?:resource type|data source) NAME`,
	`The given value is not suitable for (?:[\w.-]+\.)?(var\.[\w-]{1,80}) declared`,
	`Could not retrieve the list of available versions for provider ([\w./-]{1,120}):`,
}, "|")+`)`, "NAME", `("[\w:-]{1,80}")`))

// symptoms recognise the errors of providers, registries and backends, which
// share no grammar. The first match wins: some APIs throttle with a 403.
var symptoms = []struct {
	pattern *regexp.Regexp
	verdict verdict
}{
	{symptom(`throttl`, `rate ?limit`, `rate exceeded`, `too ?many ?requests`, `requestlimitexceeded`, `\bslowdown\b`, status(`429`)), throttled},
	{symptom(`expired ?token`, `(?:token|credentials?|session)[\w ]{0,30} expired`), expired},
	{symptom(`unauthori[sz]ed`, `unauthenticated`, `forbidden`, `access ?denied`, `permission.?denied`, `not authorized`, `auth(?:entication|orization) ?fail`,
		`invalidclienttokenid`, `signaturedoesnotmatch`, `invalid_(?:grant|client)`, `no valid credential`, `could not find default credentials`,
		`(?:invalid|bad|missing) (?:credentials|api key|token)`, `could not read username`, status(`40[13]`)), denied},
	{symptom(`already ?exists?`, `alreadyownedbyyou`, `name that is still in use`, `\w\.duplicate\b`), exists},
	{symptom(`dial (?:tcp|udp)`, `no such host`, `connection (?:refused|reset|timed out)`, `i/o timeout`, `tls handshake`, `network is unreachable`,
		`no route to host`, `could not (?:connect|resolve host)`, `client\.timeout`, `unexpected eof`, `service ?unavailable`, `bad gateway`,
		`gateway time-?out`, `cluster unreachable`, status(`50[234]`)), unreachable},
	{symptom(`checksums? (?:previously )?recorded in the dependency lock file`), checksum},
	{symptom(`locked provider \S+ \S+ does not match configured version`), lockFile},
	{symptom(`no available releases match`, `does not have a provider named`, `was not found in any of the search locations`), notOffered},
}

func symptom(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

// status matches an HTTP status where it is called one; a bare number may be a port or an id.
func status(code string) string { return `(?:status ?(?:code)?|code|error|http)[:= ]+` + code + `\b` }

// maxSymptomText bounds the search in errors that dump whole responses.
const maxSymptomText = 16 << 10

func symptomOf(text string) (verdict, bool) {
	text = strings.ToLower(shorten(text, maxSymptomText))
	for _, s := range symptoms {
		if s.pattern.MatchString(text) {
			return s.verdict, true
		}
	}
	return verdict{}, false
}

var unknownUntilApply = regexp.MustCompile(`cannot be determined until apply|known only after apply`)

// judge returns the verdict on an error, and its summary if core wrote it.
func judge(d Diagnostic, summary, detail string) (verdict, string) {
	for _, core := range coreErrors {
		match := core.summary.FindStringSubmatch(summary)
		if match == nil {
			continue
		}
		expands := strings.HasPrefix(summary, "Invalid for_each") || strings.HasPrefix(summary, "Invalid count")
		if expands && unknownUntilApply.MatchString(detail) {
			return unexpanded, match[1]
		}
		if core.wraps && lockOf(d.Detail) == nil {
			if v, ok := symptomOf(summary + " " + detail); ok && v.kind != KindAlreadyExists {
				return v, match[1]
			}
		}
		return core.verdict, match[1]
	}
	if v, ok := symptomOf(summary + " " + detail); ok {
		return v, ""
	}
	// The engine gives a provider's error an address, so one with only a place is about the text there.
	if d.Address == "" && d.Range != nil {
		return misconfigured, ""
	}
	return providerError, ""
}
