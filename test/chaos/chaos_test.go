//go:build cluster

// Package chaos_test injects faults into running applies on the cluster of `make dev-up`, and checks the promises
// against a cloud that counts every write.
//
// Each fault gets an apply of its own, which makes three objects in a row. The cloud holds the create of the second,
// just before or just after it takes effect, and the fault lands then. The seed fixes which faults each workspace
// gets, and where; the workspaces go through theirs side by side.
package chaos_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	dev "github.com/driftsafe/driftsafe/test/devcluster"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the faults")
	faults     = flag.Int("faults", len(kinds), "how many faults to inject; the default is one of each kind")
	workspaces = flag.Int("workspaces", 20, "how many workspaces share them")
)

// fault is one step of a workspace's schedule.
type fault struct {
	kind
	when fakecloud.When
	// settle says to let the workspace recover before its next change, which otherwise meets the recovery.
	settle bool
}

// schedule deals the faults out to the workspaces: each kind once, and then by weight.
func schedule() [][]fault {
	random := rand.New(rand.NewPCG(*seed, 0))
	var deck []kind
	for _, k := range kinds {
		deck = append(deck, slices.Repeat([]kind{k}, k.weight)...)
	}
	shuffled := func(cards []kind) []kind {
		cards = slices.Clone(cards)
		random.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
		return cards
	}
	dealt := shuffled(kinds)
	for len(dealt) < *faults {
		dealt = append(dealt, shuffled(deck)...)
	}
	hands := make([][]fault, min(*workspaces, *faults))
	for i, k := range dealt[:*faults] {
		when := []fakecloud.When{fakecloud.Before, fakecloud.After}[random.IntN(2)]
		hands[i%len(hands)] = append(hands[i%len(hands)], fault{kind: k, when: when, settle: random.IntN(4) == 0})
	}
	return hands
}

func TestChaos(t *testing.T) {
	if *faults < 1 || *workspaces < 1 {
		t.Fatal("-faults and -workspaces must be positive")
	}
	forPods, forTest := dev.Serve(t, fakecloud.NewServer())
	s := dev.Connect(t).New(t)
	s.Timeout *= 3 // One wait can span an outage and several runs.
	t.Cleanup(func() {
		_, err := dev.Run(context.Background(), dev.Script, "start-api")
		sc.Must(t, err)
	})
	applies := countApplies(s)
	began := time.Now()
	var (
		outage   sync.Mutex
		group    sync.WaitGroup
		subjects []*subject
	)
	for i, hand := range schedule() {
		name := fmt.Sprintf("ws-%02d", i)
		w := &subject{
			Scenario: s, name: name, outage: &outage, cloud: fakecloud.NewClient(forTest, name),
			header:  faketest.Header(fakecloud.NewClient(forPods, name)),
			engine:  sc.Engines[i%2],
			policy:  []api.ApprovalPolicy{api.ApprovalNever, api.ApprovalDestructive}[i/2%2],
			imports: map[string]string{}, figures: figures{},
		}
		subjects = append(subjects, w)
		group.Go(func() {
			if err := w.endure(hand); err != nil {
				t.Errorf("%s (%s): %v", name, w.engine, err)
			}
		})
	}
	group.Wait()
	total := figures{"applies": applies()}
	for _, w := range subjects {
		if err := w.retry("the audit", w.audit); err != nil {
			t.Errorf("%s (%s): %v", w.name, w.engine, err)
		}
		for name, n := range w.figures {
			total[name] += n
		}
	}
	t.Logf("seed %d, %d faults, %d workspaces, %s\n%s", *seed, *faults, len(subjects), time.Since(began).Round(time.Second), total)
}

// figures counts what happened, by a name for people.
type figures map[string]int

func (f figures) String() string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&out, "%-48s %5d\n", name, f[name])
	}
	return out.String()
}

// countApplies follows the runs, which the history does not keep for long. Its result returns their applies so far.
func countApplies(s *sc.Scenario) func() int {
	var (
		mu    sync.Mutex
		byRun = map[string]int{}
	)
	note := func(object any) {
		run := object.(*api.WorkspaceRun)
		mu.Lock()
		defer mu.Unlock()
		byRun[run.Name] = sc.CountSteps("Apply", run)
	}
	runs, err := cache.New(s.Config, cache.Options{Scheme: s.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{s.Namespace: {}}})
	sc.Must(s.T, err)
	informer, err := runs.GetInformer(s.Ctx, &api.WorkspaceRun{})
	sc.Must(s.T, err)
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: note, UpdateFunc: func(_, object any) { note(object) }})
	sc.Must(s.T, err)
	go func() { _ = runs.Start(s.Ctx) }() // It fails only when started twice.
	return func() (n int) {
		mu.Lock()
		defer mu.Unlock()
		for _, applies := range byRun {
			n += applies
		}
		return n
	}
}
