package simulation

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of all lives")
	steps    = flag.Int("steps", 140_000, "how many steps to simulate, at least")
	onlyLife = flag.Int("life", -1, "play only this life, and print its whole trace")
)

const (
	// batch is how many lives are played before the steps are counted, so that the result does not depend on the cores.
	batch = 16
	// traceLines is how much of the first failed life is printed, and maxFailures how many end the simulation.
	traceLines  = 60
	maxFailures = 10
)

func TestThePromisesHoldInRandomLives(t *testing.T) {
	if *onlyLife >= 0 {
		w := newWorld(*seed, uint64(*onlyLife))
		broken := w.live()
		t.Log("\n" + strings.Join(w.trace, "\n"))
		if broken != "" {
			t.Fatal(broken)
		}
		return
	}
	all, failures := newTotals(), 0
	for all.steps < *steps && failures < maxFailures {
		for _, life := range playBatch(all.lives) {
			if life.broken != "" {
				t.Error(life.describeFailure(all.lives, failures == 0))
				failures++
			}
			all.addLife(life.totals)
		}
	}
	if failures == 0 {
		wantFullCoverage(t, all)
	}
	transitions := 0
	for _, count := range all.transitions {
		transitions += count
	}
	t.Logf("seed %d: %d lives, %d steps, %d applies, %d transitions", *seed, all.lives, all.steps, all.applies, transitions)
}

// playedLife is a life that has ended.
type playedLife struct {
	*world

	broken brokenPromise
}

// playBatch plays the next lives on all cores.
func playBatch(first int) []playedLife {
	lives, cores := make([]playedLife, batch), make(chan struct{}, runtime.GOMAXPROCS(0))
	var group sync.WaitGroup
	for i := range lives {
		cores <- struct{}{}
		group.Go(func() {
			w := newWorld(*seed, uint64(first+i))
			lives[i] = playedLife{w, w.live()}
			<-cores
		})
	}
	group.Wait()
	return lives
}

func (l playedLife) describeFailure(number int, withTrace bool) string {
	text := fmt.Sprintf("seed %d, life %d: %s", *seed, number, l.broken)
	if !withTrace {
		return text
	}
	return fmt.Sprintf("%s\n%s\nFor the whole trace, run: go test ./test/simulation -run RandomLives -args -seed %d -life %d",
		text, strings.Join(l.trace[max(0, len(l.trace)-traceLines):], "\n"), *seed, number)
}
