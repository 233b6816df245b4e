// Package notify turns changes of a workspace's status into Events, for Kubernetes and for Flux's
// notification-controller. An Event only repeats what status says, so it contains no attribute values.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

const (
	// maxMessageBytes is the API server's limit for an Event's text.
	maxMessageBytes = 1024
	// maxQueuedEvents is how many events may wait for notification-controller. Later ones are dropped.
	maxQueuedEvents = 1000
)

// Notifier sends events. It never blocks its caller.
type Notifier struct {
	recorder events.EventRecorder
	fluxURL  string
	outbox   chan fluxEvent
}

// New returns a Notifier. With an empty fluxURL, it sends only Kubernetes Events.
func New(recorder events.EventRecorder, fluxURL string) *Notifier {
	n := &Notifier{recorder: recorder, fluxURL: fluxURL}
	if fluxURL != "" {
		n.outbox = make(chan fluxEvent, maxQueuedEvents)
	}
	return n
}

// fluxEvent is an event in the format of notification-controller.
type fluxEvent struct {
	InvolvedObject      corev1.ObjectReference `json:"involvedObject"`
	Severity            string                 `json:"severity"`
	Timestamp           metav1.Time            `json:"timestamp"`
	Message             string                 `json:"message"`
	Reason              string                 `json:"reason"`
	Metadata            map[string]string      `json:"metadata,omitempty"`
	ReportingController string                 `json:"reportingController"`
}

// event is one thing to tell the user, before it is formatted for Kubernetes or Flux.
type event struct {
	reason, message string
	warning         bool
}

// StatusChanged sends an event for each thing that is new in the workspace's status.
func (n *Notifier) StatusChanged(ws *v1alpha1.TerraformWorkspace, before v1alpha1.WorkspaceStatus) {
	n.send(ws, eventsForChange(before, ws.Status)...)
}

// StateRestored tells of a state that has come back from the manager's namespace.
func (n *Notifier) StateRestored(ws *v1alpha1.TerraformWorkspace) {
	n.send(ws, event{"StateRestored", "The state's Secrets had been deleted. They were restored from the retained copy.", true})
}

func (n *Notifier) send(ws *v1alpha1.TerraformWorkspace, changes ...event) {
	for _, change := range changes {
		kind, severity := corev1.EventTypeNormal, "info"
		if change.warning {
			kind, severity = corev1.EventTypeWarning, "error"
		}
		n.recorder.Eventf(ws, nil, kind, change.reason, "Reconcile", "%s", strings.ToValidUTF8(change.message[:min(len(change.message), maxMessageBytes)], ""))
		forFlux := fluxEvent{
			InvolvedObject: corev1.ObjectReference{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.WorkspaceKind, Namespace: ws.Namespace, Name: ws.Name, UID: ws.UID,
			},
			Severity: severity, Timestamp: metav1.Now(), Message: change.message, Reason: change.reason, ReportingController: "driftsafe",
			Metadata: map[string]string{v1alpha1.GroupVersion.Group + "/run": ws.Status.LastRun},
		}
		if revision := ws.Status.LastAppliedRevision; revision != "" {
			forFlux.Metadata[v1alpha1.GroupVersion.Group+"/revision"] = revision
		}
		select {
		case n.outbox <- forFlux:
		default:
		}
	}
}

// eventsForChange returns one event for each class that has a new finding, and one for each condition that changed.
func eventsForChange(before, after v1alpha1.WorkspaceStatus) (changes []event) {
	for _, f := range after.Findings {
		known := slices.ContainsFunc(before.Findings, func(old v1alpha1.Finding) bool {
			return old.Class == f.Class && old.Address == f.Address && old.Path == f.Path && (f.Resolved || !old.Resolved)
		})
		if !known && !slices.ContainsFunc(changes, func(change event) bool { return change.reason == f.Class }) {
			changes = append(changes, event{f.Class, strings.TrimPrefix(f.Address+f.Path+": "+f.Hint, ": "), true})
		}
	}
	ignoredReasons := map[string][]string{
		v1alpha1.ConditionReady:   {v1alpha1.ReasonQueued, v1alpha1.ReasonPlanning},
		v1alpha1.ConditionDrifted: {v1alpha1.ReasonInSync},
	}
	normalReasons := []string{
		v1alpha1.ReasonInSync, v1alpha1.ReasonRecovered, v1alpha1.ReasonApplying, v1alpha1.ReasonReplanning, v1alpha1.ReasonDestroying,
		v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonSuspended, v1alpha1.ReasonWaitingForDependency, v1alpha1.ReasonWaitingForDependants,
		v1alpha1.ReasonWaitingForWindow,
	}
	for _, kind := range []string{v1alpha1.ConditionDrifted, v1alpha1.ConditionInconsistent, v1alpha1.ConditionReady} {
		was, now := meta.FindStatusCondition(before.Conditions, kind), meta.FindStatusCondition(after.Conditions, kind)
		switch {
		case now == nil, slices.Contains(ignoredReasons[kind], now.Reason), was != nil && was.Reason == now.Reason && was.Message == now.Message:
		case kind == v1alpha1.ConditionInconsistent && now.Reason != v1alpha1.ReasonRecovered:
		default:
			// Send one event for each reason. The later conditions in the list have the fuller message, so they win.
			changes = slices.DeleteFunc(changes, func(change event) bool { return change.reason == now.Reason })
			changes = append(changes, event{now.Reason, now.Message, !slices.Contains(normalReasons, now.Reason)})
		}
	}
	return changes
}

// Start sends events to notification-controller until ctx ends.
func (n *Notifier) Start(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case next := <-n.outbox:
			if err := n.post(ctx, next); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Could not send an event to Flux")
			}
		}
	}
}

func (n *Notifier) post(ctx context.Context, payload fluxEvent) error {
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.fluxURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	// notification-controller answers 429 to a duplicate of a recent event. That is not an error.
	if response.StatusCode >= http.StatusMultipleChoices && response.StatusCode != http.StatusTooManyRequests {
		return fmt.Errorf("notification-controller answered %s", response.Status)
	}
	return nil
}
