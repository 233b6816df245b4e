package diagnose

import (
	"regexp"
	"strings"
)

// errorType says what an error other than an inconsistency means, and what to do about it.
type errorType struct {
	kind      Kind
	retryable bool
	label     string
	advice    string
}

var (
	configurationError  = errorType{KindConfiguration, false, "Configuration error", "Correct the module or its variables; the run's log has the full text."}
	unsetVariable       = errorType{KindConfiguration, false, "Configuration error", "Set it in spec.vars or spec.varsFrom."}
	wrongEngineVersion  = errorType{KindConfiguration, false, "Configuration error", "Set spec.engine to a version that the module and its state allow."}
	versionNotAvailable = errorType{KindConfiguration, false, "Configuration error", "Check the source and version, and that the registry or mirror offers them."}
	credentialsRefused  = errorType{KindCredentials, false, "Credentials missing or refused", "Check the credentials in spec.runner and what they are allowed to do."}
	credentialsExpired  = errorType{KindCredentials, true, "Credentials expired", "A new run gets new short-lived credentials; renew any that are stored in a Secret."}
	throttled           = errorType{KindThrottled, true, "Throttled by the API", "If it persists, run fewer workspaces at once or raise the API's rate limit."}
	networkError        = errorType{KindNetwork, true, "Network error", "If it persists, check the endpoint, DNS, proxies and network policies from the runner's pod."}
	downloadFailed      = errorType{KindNetwork, true, "Download or backend error", "If it persists, check that the runner's pod reaches the registry, mirror or backend."}
	alreadyExists       = errorType{KindAlreadyExists, false, "Object already exists", "Adopt it with an import block, or choose another name."}
	stateLocked         = errorType{KindLocked, true, "State is locked", "Wait for the holder to finish; unlock it only if the holder is dead."}
	stalePlan           = errorType{KindStalePlan, true, "Plan is out of date", "A new plan is needed; if it recurs, something else writes this state."}
	stateSwapped        = errorType{KindStalePlan, false, "State was swapped", "Check that the backend's settings point to this workspace's state."}
	checksumMismatch    = errorType{KindDependencyLock, false, "A provider's checksum is not in .terraform.lock.hcl",
		"If that file was written for another platform, run `providers lock` for the runner's. Otherwise the download was altered: check the mirror."}
	lockFileMismatch = errorType{KindDependencyLock, false, "Lock file does not fit", "Run `providers lock` for the runner's platform and commit .terraform.lock.hcl."}
	instancesUnknown = errorType{KindUnknownExpansion, false, "Instances unknown until apply",
		"Derive count and for_each keys from values known at plan, or first apply what they depend on with `kubectl driftsafe reconcile NAME --target ADDRESS`."}
	stateNotSaved     = errorType{KindStatePersist, false, "State not saved", "Restore access to the backend, and do not apply again before the state is stored."}
	provisionerFailed = errorType{KindProvider, true, "Provisioner failed", "The run's log has its output."}
	providerError     = errorType{KindProvider, true, "Provider error", "The run's log has the full text."}
)

// engineError is a set of summaries that the engine itself writes, and not a provider. The patterns match only fixed
// text, so a match contains no attribute value and may be shown.
type engineError struct {
	summary   *regexp.Regexp
	errorType errorType
	// wrapsOtherError is true if the detail quotes the error of another system, such as a backend. If errorPatterns
	// recognises that error, its type is used instead.
	wrapsOtherError bool
}

func summaries(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(patterns, "|") + `)(?:[:.]|$)`)
}

var engineErrors = []engineError{
	{errorType: stateNotSaved, summary: summaries(`Failed to (?:save state|persist state to backend|create local state file|serialize state)`, `Error saving state`)},
	{errorType: stateLocked, wrapsOtherError: true, summary: summaries(`Error (?:acquiring|releasing) the state lock`, `Error locking state`)},
	{errorType: stalePlan, summary: summaries(`Saved plan is stale`, `Cannot apply incomplete plan`)},
	{errorType: stateSwapped, summary: summaries(`Saved plan does not match the given state`)},
	{errorType: lockFileMismatch, summary: summaries(`Inconsistent dependency lock file`, `Provider dependency changes detected`, `Required plugins are not installed`)},
	{errorType: unsetVariable, summary: summaries(`No value for required variable`)},
	{errorType: wrongEngineVersion, summary: summaries(`Unsupported (?:Terraform|OpenTofu) Core version`, `Incompatible module`, `Unsupported state file format`)},
	{errorType: downloadFailed, wrapsOtherError: true, summary: summaries(
		`Failed to (?:query available provider packages|install provider|resolve provider packages|download module|get existing workspaces|load state)`,
		`Error (?:accessing remote module registry|refreshing state|loading state)`)},
	{errorType: versionNotAvailable, summary: summaries(`Module not found`, `Unresolvable module version constraint`, `Incompatible provider version`)},
	{errorType: provisionerFailed, summary: summaries(`(?:local-exec|remote-exec|file) provisioner error`)},
	{errorType: providerError, summary: summaries(`Plugin did not respond`, `Plugin error`, `Request cancell?ed`, `Failed to load plugin schemas`)},
	{errorType: configurationError, summary: summaries(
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

// configurationName finds a name from the configuration, such as a variable's, at the start of an engine error's
// detail. Such a name is never an attribute value, so it may be shown.
var configurationName = regexp.MustCompile(strings.ReplaceAll(`^(?:`+strings.Join([]string{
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

// errorPatterns recognise the errors of providers, registries and backends, which have no common format. The first
// match wins. Throttling comes first, because some APIs report it with the status 403.
var errorPatterns = []struct {
	pattern   *regexp.Regexp
	errorType errorType
}{
	{anyOf(`throttl`, `rate ?limit`, `rate exceeded`, `too ?many ?requests`, `requestlimitexceeded`, `\bslowdown\b`, httpStatus(`429`)), throttled},
	{anyOf(`expired ?token`, `(?:token|credentials?|session)[\w ]{0,30} expired`), credentialsExpired},
	{anyOf(`unauthori[sz]ed`, `unauthenticated`, `forbidden`, `access ?denied`, `permission.?denied`, `not authorized`, `auth(?:entication|orization) ?fail`,
		`invalidclienttokenid`, `signaturedoesnotmatch`, `invalid_(?:grant|client)`, `no valid credential`, `could not find default credentials`,
		`(?:invalid|bad|missing) (?:credentials|api key|token)`, `could not read username`, `endpoint (?:requires|invalid) auth`, httpStatus(`40[13]`)), credentialsRefused},
	{anyOf(`already ?exists?`, `alreadyownedbyyou`, `name that is still in use`, `\w\.duplicate\b`), alreadyExists},
	{anyOf(`dial (?:tcp|udp)`, `no such host`, `connection (?:refused|reset|timed out)`, `i/o timeout`, `tls handshake`, `network is unreachable`,
		`no route to host`, `could not (?:connect|resolve host)`, `client\.timeout`, `unexpected eof`, `service ?unavailable`, `bad gateway`,
		`gateway time-?out`, `cluster unreachable`, httpStatus(`50[234]`)), networkError},
	{anyOf(`checksums? (?:previously )?recorded in the dependency lock file`), checksumMismatch},
	{anyOf(`locked provider \S+ \S+ does not match configured version`), lockFileMismatch},
	{anyOf(`no available releases match`, `does not have a provider named`, `was not found in any of the search locations`), versionNotAvailable},
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

// httpStatus matches a status code only after a word such as "status". A number alone could be a port or an id.
func httpStatus(code string) string {
	return `(?:status ?(?:code)?|code|error|http)[:= ]+` + code + `\b`
}

// maxSearchedText bounds the search in errors that dump whole responses.
const maxSearchedText = 16 << 10

func matchErrorPattern(text string) (errorType, bool) {
	text = strings.ToLower(shorten(text, maxSearchedText))
	for _, s := range errorPatterns {
		if s.pattern.MatchString(text) {
			return s.errorType, true
		}
	}
	return errorType{}, false
}

var unknownUntilApply = regexp.MustCompile(`cannot be determined until apply|known only after apply`)

// classifyError returns the type of an error. If the engine itself wrote the error, it also returns the part of the
// summary that is safe to show.
func classifyError(d Diagnostic, summary, detail string) (errorType, string) {
	for _, known := range engineErrors {
		match := known.summary.FindStringSubmatch(summary)
		if match == nil {
			continue
		}
		expands := strings.HasPrefix(summary, "Invalid for_each") || strings.HasPrefix(summary, "Invalid count")
		if expands && unknownUntilApply.MatchString(detail) {
			return instancesUnknown, match[1]
		}
		if known.wrapsOtherError && lockOf(d.Detail) == nil {
			if v, ok := matchErrorPattern(summary + " " + detail); ok && v.kind != KindAlreadyExists {
				return v, match[1]
			}
		}
		return known.errorType, match[1]
	}
	if v, ok := matchErrorPattern(summary + " " + detail); ok {
		return v, ""
	}
	// A provider's error always has an address. An error with only a file and line is about the configuration.
	if d.Address == "" && d.Range != nil {
		return configurationError, ""
	}
	return providerError, ""
}
