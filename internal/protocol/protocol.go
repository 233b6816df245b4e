// Package protocol is what the runner and the gateway say to each other: the runner reports facts, and gets its next
// step in return. Bodies are JSON unless a route says otherwise. Every call may be repeated, so a runner rides out an
// outage by retrying after a network error, 429 or 5xx. Any other status is a final refusal, with its reason as text.
package protocol

import (
	"encoding/json"
	"time"
)

// Settings of a runner's pod.
const (
	// Container is the name of the container that runs the runner.
	Container = "runner"
	// EnvGateway is the gateway's base URL, and EnvCA the PEM certificates to trust for it.
	EnvGateway = "DRIFTSAFE_GATEWAY"
	EnvCA      = "DRIFTSAFE_GATEWAY_CA"
	// EnvNamespace and EnvState name the ledger that the runner works for.
	EnvNamespace = "DRIFTSAFE_NAMESPACE"
	EnvState     = "DRIFTSAFE_STATE"
	// EnvTokenFile is the path of the pod's projected token.
	EnvTokenFile = "DRIFTSAFE_TOKEN_FILE"
	// EnvWorkDir is an empty, writable folder.
	EnvWorkDir = "DRIFTSAFE_WORK_DIR"
	// EnvCacheDir is the namespace's cache volume, if it has one.
	EnvCacheDir = "DRIFTSAFE_CACHE_DIR"
	// Audience is that of the projected token.
	Audience = "driftsafe-gateway"
)

// Routes, under Base. The projected token is the bearer token of RouteClaim, and the runner's credential that of all
// others. All but RouteClaim and RouteNext lie under a run, and answer 410 once it is closed, except that the last
// Report may be repeated.
const (
	// RouteClaim takes a POST of a Claim and answers with an Assignment. It binds the pod and the credential for good,
	// so the projected token is of no further use to anyone.
	RouteClaim = "/claim"
	// RouteNext takes a POST from a warm runner. It answers with the next run's Assignment, with 204 after a while
	// without one, or with 410 when the runner should exit.
	RouteNext = "/next"
	// RouteReport takes a POST of a Report and answers with a Step.
	RouteReport = "/report"
	// RouteHeartbeat takes a POST of a Heartbeat, every HeartbeatInterval, and answers with a HeartbeatReply.
	RouteHeartbeat = "/heartbeat"
	// RouteState takes a GET, answered with the gzipped managed state or 204, and a PUT of a newer gzipped one with its
	// StateInfo, without addresses, as JSON in HeaderState. A PUT answers 507 if the state cannot be stored.
	RouteState = "/state"
	// RouteRescue is RouteState for an errored.tfstate that the module's own backend would not take.
	RouteRescue = "/rescue"
	// RouteSource takes a GET, answered with the tar.gz of a Source with Archive, and a PUT of the tar.gz that
	// KeepSource asks for. A GET answers 404 if the archive cannot be had for now, and 422 if it is wrong.
	RouteSource = "/source"
)

// HeaderState carries the StateInfo of an uploaded state.
const HeaderState = "Driftsafe-State"

// Base is the path of a ledger's routes.
func Base(namespace, state string) string { return "/v1/" + namespace + "/" + state }

// RunPath is the path of a run's route, under Base.
func RunPath(run, route string) string { return "/runs/" + run + route }

// HeartbeatInterval is the time between a runner's heartbeats.
const HeartbeatInterval = 2 * time.Second

// Limits of what a runner sends.
const (
	// MaxReportBytes bounds a Report.
	MaxReportBytes = 64 << 20
	// MaxStateBytes bounds a gzipped state. No apply starts on one over a tenth of that, so none is lost by crossing it.
	MaxStateBytes = 1 << 30
	// MaxSourceBytes bounds the tar.gz that KeepSource asks for.
	MaxSourceBytes = 50 << 20
	// MaxLogBytes bounds Report.Log; the runner drops the middle of a longer log.
	MaxLogBytes = 2 << 20
	// MaxPlanTextBytes bounds a plan's text; the runner drops the end of a longer one.
	MaxPlanTextBytes = 8 << 20
	// MaxFindings bounds Report.Findings; the runner first drops further paths of one class and address.
	MaxFindings = 2000
)

// LogHeader is the first line that a runner prints for a run. A warm pod's log holds several.
func LogHeader(run string) string { return "Run " + run }

// Claim binds a pod to the open run of its Job.
type Claim struct {
	// Credential is a random secret of 26 characters or more, which the runner makes and keeps only in memory.
	Credential string `json:"credential"`
}

// Assignment is everything that a runner needs for one run.
type Assignment struct {
	Run string `json:"run"`
	// Step is the first step: a plan, or an exit if the run was superseded. In that case nothing else is set.
	Step   Step   `json:"step"`
	Module Module `json:"module"`
	Tools  Tools  `json:"tools"`
	// DigestKey keys every digest of a value.
	DigestKey []byte `json:"digestKey"`
	// Locked is the Setup.Locked of an earlier run, or empty after a request to upgrade.
	Locked Locked `json:"locked,omitzero"`
	// HasState says whether RouteState has anything to get.
	HasState bool `json:"hasState,omitempty"`
	// HasRescue says that RouteRescue holds a state to push to the module's backend, never by force, before planning.
	HasRescue bool `json:"hasRescue,omitempty"`
	// KeepSource asks for a PUT to RouteSource before the first report, unless the archive would be too large.
	KeepSource   bool          `json:"keepSource,omitempty"`
	PlanTimeout  time.Duration `json:"planTimeout"`
	ApplyTimeout time.Duration `json:"applyTimeout"`
}

// Step is what the runner does next.
type Step struct {
	// Number is 1 for a run's first step. The report on a step carries its number.
	Number int      `json:"number"`
	Kind   StepKind `json:"kind"`
	// Plan says how to plan, for StepPlan and StepProbe.
	Plan PlanOptions `json:"plan,omitzero"`
	// Addresses lists what StepUntaint untaints.
	Addresses []string `json:"addresses,omitempty"`
	// LockID is the lock that StepUnlock releases.
	LockID string `json:"lockID,omitempty"`
	// KeepWarm, on StepExit, is how long the runner stays and calls RouteNext.
	KeepWarm time.Duration `json:"keepWarm,omitempty"`
	// Message is a line for the log that says why this step comes next.
	Message string `json:"message,omitempty"`
}

// StepKind is a kind of step.
type StepKind string

// The steps.
const (
	// StepPlan makes a plan and reports its outline. The first step of a run is preceded by fetching and init.
	StepPlan StepKind = "Plan"
	// StepDescribe reports the last plan again, described.
	StepDescribe StepKind = "Describe"
	// StepProbe plans again, starting over a second after the last, described plan ended, and reports the new plan
	// described and probed. It takes the last one's place.
	StepProbe StepKind = "Probe"
	// StepApply applies the last plan, which is never applied again.
	StepApply   StepKind = "Apply"
	StepUntaint StepKind = "Untaint"
	StepUnlock  StepKind = "Unlock"
	// StepExit ends the run. It gets no report.
	StepExit StepKind = "Exit"
)

// PlanOptions says how to plan.
type PlanOptions struct {
	Destroy bool `json:"destroy,omitempty"`
	// NoLock plans without the backend's lock.
	NoLock bool `json:"noLock,omitempty"`
	// Fallback sets Module.Fallback over all other variables.
	Fallback bool     `json:"fallback,omitempty"`
	Target   []string `json:"target,omitempty"`
	Replace  []string `json:"replace,omitempty"`
}

// Heartbeat says that a runner is alive.
type Heartbeat struct {
	// Done and Total count the resources of a running apply.
	Done  int32 `json:"done,omitempty"`
	Total int32 `json:"total,omitempty"`
	// Created lists the objects made since the last heartbeat that was answered.
	Created []Created `json:"created,omitempty"`
}

// Created is an object that an apply made. Its id can be a secret.
type Created struct {
	Address string `json:"address"`
	ID      string `json:"id"`
}

// HeartbeatReply answers a Heartbeat.
type HeartbeatReply struct {
	// Stop tells the runner to interrupt the engine gracefully and report.
	Stop bool `json:"stop,omitempty"`
}

// Output is a root output, as `output -json` gives it.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive,omitempty"`
}
