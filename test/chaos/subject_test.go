//go:build cluster

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/store"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

// objectsPerStep is how many objects each change adds.
const objectsPerStep = 3

// subject is one workspace with a cloud of its own. Its methods return errors, since they run beside other
// subjects', and repeat their calls, since those others stop the API server.
type subject struct {
	*sc.Scenario

	name, header, engine string
	policy               api.ApprovalPolicy
	cloud                *fakecloud.Client
	outage               *sync.Mutex

	// The module has the objects of steps changes, an output that counts edits, and imports, which are ids by name.
	steps, edits int
	imports      map[string]string
	// answered is the last run that the person has dealt with, and replacements how many they approved.
	answered     string
	replacements int
	figures      figures
}

// violation is a broken promise, which no repeat can mend.
type violation struct{ error }

func violated(format string, args ...any) error { return violation{fmt.Errorf(format, args...)} }

// retry repeats try until it succeeds.
func (w *subject) retry(what string, try func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(w.Ctx, 500*time.Millisecond, w.Timeout, true, func(context.Context) (bool, error) {
		last = try()
		if _, broken := errors.AsType[violation](last); broken {
			return false, last
		}
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", what, last)
	}
	return nil
}

// objectName differs for each subject. A first plan would otherwise wait, as after a rename, while another subject is deleted.
func (w *subject) objectName(step, i int) string { return fmt.Sprintf("%s_step%d_%d", w.name, step, i) }

func (w *subject) module() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%soutput \"edits\" { value = %d }\n", w.header, w.edits)
	previous := ""
	for step := 1; step <= w.steps; step++ {
		for i := range objectsPerStep {
			fmt.Fprintf(&out, "resource \"fake_object\" %[1]q {\n  name = %[1]q\n  depends_on = [%[2]s]\n}\n", w.objectName(step, i), previous)
			previous = "fake_object." + w.objectName(step, i)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.imports)) {
		out.WriteString(faketest.Import(name, w.imports[name]))
	}
	return out.String()
}

// store creates the workspace or brings it up to date.
func (w *subject) store(edits ...sc.Edit) error {
	return w.retry("the workspace to be stored", func() error {
		ws := w.Build(w.name)
		_, err := controllerutil.CreateOrUpdate(w.Ctx, w.Client, ws, func() error {
			sc.All(sc.Module(w.module()), sc.Engine(w.engine), sc.RequireApproval(w.policy), sc.All(edits...))(ws)
			return nil
		})
		return err
	})
}

func (w *subject) ledger() (*store.Entry, error) {
	return store.Read(w.Ctx, w.Client, store.Key{Namespace: w.Namespace, State: w.name})
}

// runner returns the open run's pod.
func (w *subject) runner() (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	return pod, w.retry("the runner's pod", func() error {
		l, err := w.ledger()
		if err != nil {
			return err
		}
		if !l.RunOpen() || l.Run.Pod == nil {
			return violated("an apply is under way, but no run is open")
		}
		if err = w.Client.Get(w.Ctx, w.Key(l.Run.Pod.Name), pod); err == nil && pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("it is %s", pod.Status.Phase)
		}
		return err
	})
}

// endure goes through the faults, and ends in sync.
func (w *subject) endure(hand []fault) error {
	for i, f := range hand {
		err := w.suffer(f)
		if err == nil && (f.settle || i == len(hand)-1) {
			err = w.retry("the workspace to be in sync", w.tend)
		}
		if err != nil {
			return fmt.Errorf("fault %d, %s %s a create: %w", i+1, f.name, f.when, err)
		}
	}
	return nil
}

// suffer makes a change, and injects the fault in the middle of its apply.
func (w *subject) suffer(f fault) error {
	w.steps++
	gate, err := w.cloud.Block(w.Ctx, fakecloud.Create, w.objectName(w.steps, 1), f.when)
	if err != nil {
		return err
	}
	if err := w.store(); err != nil {
		return err
	}
	if err := w.retry("the apply", func() error {
		ctx, cancel := context.WithTimeout(w.Ctx, 100*time.Millisecond)
		defer cancel()
		if gate.Wait(ctx) == nil {
			return nil
		}
		return errors.Join(errors.New("it has not reached the gate"), w.tend())
	}); err != nil {
		return err
	}
	w.figures["fault: "+f.name]++
	return f.inject(w, gate)
}
