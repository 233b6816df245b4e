package simulation

import (
	"fmt"
	"strconv"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

var (
	approvalPolicies = []v1alpha1.ApprovalPolicy{v1alpha1.ApprovalAlways, v1alpha1.ApprovalDestructive, v1alpha1.ApprovalNever}
	driftPolicies    = []v1alpha1.DriftPolicy{v1alpha1.DriftReport, v1alpha1.DriftCorrect, v1alpha1.DriftCorrect, v1alpha1.DriftDisabled}
	windows          = []v1alpha1.Window{{Start: "22:00", End: "06:00", TimeZone: "UTC"}}

	denyRule   = v1alpha1.Rule{Name: "keep", Match: `change.address == "fake.b" && change.action in ["delete", "replace"]`, Effect: v1alpha1.EffectDeny}
	reviewRule = v1alpha1.Rule{Name: "review", Match: `change.address == "fake.c" || change.action == "invoke"`, Effect: v1alpha1.EffectRequireApproval}
)

// happening is something that comes from outside. It returns the details for the trace, or impossible.
type happening struct {
	name   string
	weight int
	happen func(*world) string
}

const impossible = "impossible"

// The actions that are also reactions to a status.
var (
	editVariable  = happening{"edits a variable", 10, (*world).editVariable}
	revert        = happening{"reverts the variables", 4, func(w *world) string { return w.setVariables(w.earlierVariables) }}
	approve       = happening{"approves", 6, func(w *world) string { return w.annotate(v1alpha1.ApproveAnnotation, w.someID()) }}
	approveInSpec = happening{"approves in the spec", 6, (*world).approveInSpec}
	withdraw      = happening{"removes approvedPlan", 3, (*world).withdraw}
	reject        = happening{"rejects", 3, func(w *world) string { return w.annotate(v1alpha1.RejectAnnotation, w.someID()) }}
	cancel        = happening{"cancels", 5, (*world).cancel}
	askOnce       = happening{"asks for a one-time run", 3, (*world).askOnce}
	recreate      = happening{"makes the workspace again", 2, (*world).recreate}
	unlock        = happening{"asks to unlock", 2, (*world).unlock}
	acceptState   = happening{"accepts the state", 1, (*world).acceptState}
)

// peopleActions has everything that people do. They only know what the status last showed.
var peopleActions = []happening{
	editVariable, revert, approve, approveInSpec, withdraw, reject, cancel, askOnce, recreate, unlock, acceptState,
	{"commits", 4, (*world).commit},
	{"changes a setting", 4, (*world).changeSetting},
	{"changes the mode", 2, func(w *world) string {
		w.editSpec().Mode = pick(w, v1alpha1.ModeApply, v1alpha1.ModeApply, v1alpha1.ModeObserve, v1alpha1.ModeDestroy)
		return string(w.ws.Spec.Mode)
	}},
	{"sets suspend", 2, func(w *world) string {
		w.editSpec().Suspend = !w.ws.Spec.Suspend && w.chance(60)
		return strconv.FormatBool(w.ws.Spec.Suspend)
	}},
	{"retries", 5, (*world).retry},
	{"asks to reconcile", 3, func(w *world) string { return w.request(v1alpha1.ReconcileAnnotation) }},
	{"asks to upgrade", 1, func(w *world) string { return w.request(v1alpha1.UpgradeAnnotation) }},
	{"pushes a state", 1, (*world).pushState},
	{"asks for a preview", 2, func(w *world) string {
		w.previewRequest = &v1alpha1.WorkspaceRun{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("preview-", w.cloud.newID())}}
		return w.previewRequest.Name
	}},
	{"deletes the workspace", 1, func(w *world) string {
		if w.ws.DeletionTimestamp != nil || w.totals.steps < busySteps/2 {
			return impossible
		}
		w.editSpec()
		w.ws.DeletionTimestamp = &metav1.Time{Time: w.now}
		return ""
	}},
}

// reactions lists what a person is likely to do about the status.
func (w *world) reactions() []happening {
	switch status := w.ws.Status; {
	case w.refusesCredentials != refusesNone && w.readyReason() == v1alpha1.ReasonRetrying:
		return []happening{rotate}
	case status.Approval != nil && status.Approval.Plan == w.ws.Spec.ApprovedPlan && w.chance(50):
		return []happening{withdraw}
	case status.Approval != nil && status.Phase == "AwaitingWindow":
		return []happening{withdraw, withdraw, cancel, reject, revert, recreate}
	case status.Phase == "AwaitingWindow" && w.chance(30):
		return []happening{cancel}
	case status.Approval != nil && w.chance(25):
		return []happening{withdraw, cancel, reject, revert}
	case w.readyReason() == v1alpha1.ReasonCancelled, w.readyReason() == v1alpha1.ReasonRejected:
		return []happening{askOnce, approve, editVariable}
	case status.Approval == nil && status.Plan != nil:
		return []happening{approve, approve, approve, approveInSpec, approveInSpec, approveInSpec, reject}
	case status.Lock != nil:
		return []happening{unlock}
	case w.readyReason() == "StateLost":
		return []happening{acceptState}
	case w.readyReason() == v1alpha1.ReasonInSync && !w.changed:
		return []happening{editVariable}
	}
	return nil
}

func (w *world) editSpec() *v1alpha1.WorkspaceSpec {
	w.updateCache()
	w.ws.Generation++
	return &w.ws.Spec
}

func (w *world) annotate(key, value string) string {
	if value == "" {
		return impossible
	}
	if w.cacheLags && w.cached == nil && w.chance(50) {
		w.logf("controller: its cache falls behind")
		w.cached = w.ws.ObjectMeta.DeepCopy()
	}
	w.ws.Annotations[key], w.ws.ResourceVersion = value, strconv.Itoa(w.cloud.newID())
	return value
}

// request gives an annotation a new value.
func (w *world) request(key string) string { return w.annotate(key, strconv.Itoa(w.cloud.newID())) }

func (w *world) editVariable() string {
	edited := w.variables
	switch b := &edited.blocks[w.random.IntN(len(addresses))]; w.random.IntN(10) {
	case 0:
		edited.invokes = !edited.invokes
	case 1:
		*b = block{forgotten: true}
	case 2:
		*b = block{}
	case 3, 4, 5:
		*b = block{attributes: attributes{b.size, 1 - b.zone}, present: true}
	default:
		*b = block{attributes: attributes{w.random.IntN(4), b.zone}, present: true}
	}
	return w.setVariables(edited)
}

func (w *world) setVariables(variables intent) string {
	w.variables, w.earlierVariables = variables, w.variables
	text := fmt.Sprint(variables.blocks, variables.invokes)
	if w.variablesInSpec {
		w.editSpec().Vars = map[string]apiextensionsv1.JSON{"blocks": {Raw: []byte(strconv.Quote(secret + text))}}
	}
	return text
}

func (w *world) commit() string {
	w.commits++
	if w.chance(30) {
		return "outside the module"
	}
	w.revision.source = w.commits
	if w.chance(40) {
		return "beside the module's code"
	}
	w.revision.code++
	return "to the module's code"
}

func (w *world) changeSetting() string {
	switch spec := w.editSpec(); w.random.IntN(6) {
	case 0:
		spec.RequireApproval = pick(w, approvalPolicies...)
		return "requireApproval " + string(spec.RequireApproval)
	case 1:
		spec.Drift.Policy = pick(w, driftPolicies...)
		return "drift.policy " + string(spec.Drift.Policy)
	case 2:
		spec.Rules = pick(w, nil, []v1alpha1.Rule{denyRule}, []v1alpha1.Rule{reviewRule})
		return fmt.Sprint("rules ", spec.Rules)
	case 3:
		spec.ApplyWindows = pick(w, nil, windows)
		return fmt.Sprint("applyWindows ", spec.ApplyWindows)
	case 4:
		spec.Nondeterminism.FallbackVars = map[string]apiextensionsv1.JSON{"fixed": {Raw: []byte("true")}}
		return "fallbackVars"
	default:
		spec.Runner.KeepWarm.Duration = pick(w, 0, time.Hour)
		return "keepWarm " + spec.Runner.KeepWarm.Duration.String()
	}
}

// someID returns the last plan id that people have read or, now and then, an earlier one.
func (w *world) someID() string {
	switch {
	case len(w.readIDs) == 0:
		return ""
	case w.chance(15):
		return pick(w, w.readIDs...)
	}
	return w.readIDs[len(w.readIDs)-1]
}

func (w *world) approveInSpec() string {
	id := w.someID()
	if id == "" {
		return impossible
	}
	w.editSpec().ApprovedPlan = id
	if w.chance(50) {
		return id
	}
	w.commits++
	w.revision.source = w.commits
	return id + ", with a commit beside the module's code"
}

func (w *world) withdraw() string {
	if w.ws.Spec.ApprovedPlan == "" {
		return impossible
	}
	w.editSpec().ApprovedPlan = ""
	return ""
}

func (w *world) cancel() string {
	return w.annotate(v1alpha1.CancelAnnotation, fmt.Sprint(w.ws.Status.LastRun, " ", w.cloud.newID()))
}

func (w *world) askOnce() string {
	scope := fmt.Sprintf(`{"id": "%d", %q: [%q]}`, w.cloud.newID(), pick(w, "exclude", "target", "replace"), pick(w, addresses[:]...))
	return w.annotate(v1alpha1.OnceAnnotation, scope)
}

// recreate puts a copy of the workspace in its place, as a restore does. The ledger stays.
func (w *world) recreate() string {
	if w.ws.DeletionTimestamp != nil {
		return impossible
	}
	w.updateCache()
	w.ws.UID, w.ws.Status = types.UID(fmt.Sprint("uid-", w.cloud.newID())), v1alpha1.WorkspaceStatus{}
	return string(w.ws.UID)
}

// retry also confirms that a machine which does not answer is off, so the person first makes sure of that.
func (w *world) retry() string {
	for _, r := range w.liveRunners() {
		if r.silent() {
			w.kill(r)
		}
	}
	return w.request(v1alpha1.RetryAnnotation)
}

func (w *world) unlock() string {
	if w.ws.Status.Lock == nil {
		return impossible
	}
	w.model.askedToUnlock[w.ws.Status.Lock.ID] = true
	return w.annotate(v1alpha1.UnlockAnnotation, w.ws.Status.Lock.ID)
}

func (w *world) pushState() string {
	if !w.backend.Managed() || w.ledger.Leased() || len(w.cloud.state.objects) == 0 {
		return impossible
	}
	w.cloud.wroteState()
	w.ledger.PushVersion(w.version(""))
	w.model.statePushed()
	w.save()
	return ""
}

func (w *world) acceptState() string {
	if w.lostState == nil {
		return impossible
	}
	w.lostState = nil
	w.model.stateAccepted()
	return w.request(v1alpha1.AcceptStateAnnotation)
}
