//go:build cluster

// Command bench times driftsafe on the cluster of `make dev-up`, from the API write to the watch event. Each row
// also measures its floor: the same engine commands in a bare Job of the same image.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	dev "github.com/driftsafe/driftsafe/test/devcluster"
)

// row is one case.
type row struct {
	name, about string
	// long rows run only on request, and once unless -repeats is given.
	long    bool
	measure func(*bench)
}

// rows lists the cheapest first.
var rows = []row{
	{"idle", "the idle manager's memory", false, idle},
	{"writes", "API writes and stored bytes of a run", false, writes},
	{"warm", "a change and a clean check on a warm runner", false, warm},
	{"cold", "a create, a change and a clean check, each in a new Job", false, cold},
	{"heal", "one convergent error to Ready", false, heal},
	{"approve", "approval to Ready, and destroy", false, approve},
	{"probe", "the Helm probe", false, probe},
	{"plugin", "the plugin's commands that can be repeated", false, plugin(10)},
	{"oci", "an OCI source, small and large", false, oci},
	{"chain", "a chain of 10 dependent workspaces", false, chain},
	{"30", "30 workspaces at once", false, atOnce(30)},
	{"aws", "a module on the AWS provider, offline", true, aws},
	{"state", "a state of 20 MB", true, largeState},
	{"resources", "2,000 resources in one workspace", true, manyResources},
	{"plugin-large", "those commands, on 2,000 resources", true, plugin(2000)},
	{"monorepo", "a git source, small and of 500 MB", true, monorepo},
	{"list", "the plugin's list of 2,000 workspaces", true, list},
	{"git", "200 workspaces on one git repository", true, sharedRepository},
	{"settled", "5,000 settled workspaces", true, settled},
	{"300", "300 workspaces at once", true, atOnce(300)},
}

func main() {
	log.SetFlags(0)
	names := flag.String("rows", "short", "the rows to run, with commas between them; or short, long or all")
	repeats := flag.Int("repeats", 0, "samples of each figure (default 3, and 1 for fleets and long rows)")
	scale := flag.Float64("scale", 1, "multiplies every count and size, to try a row quickly")
	flag.Usage = usage
	flag.Parse()
	chosen, err := choose(*names)
	if err != nil || *repeats < 0 || *scale <= 0 {
		log.Fatalf("want known -rows, and positive -repeats and -scale: %v", err)
	}
	fmt.Printf("%d cores, scale %g. Times are medians in seconds, with the lowest and highest sample.\n\n", runtime.NumCPU(), *scale)
	printLine("CASE", "DRIFTSAFE", "FLOOR", "RATIO", "TARGET", "")
	failed := false
	for _, r := range chosen {
		began := time.Now()
		failed = !run(r, *repeats, *scale) || failed
		log.Printf("  (row %s took %s)", r.name, time.Since(began).Round(time.Second))
	}
	if len(chosen) < len(rows) {
		fmt.Println("\n-rows all runs every row, and -help lists them.")
	}
	if failed {
		os.Exit(1)
	}
}

func usage() {
	log.Print("Usage: make bench BENCH_ARGS='FLAGS'")
	flag.PrintDefaults()
	log.Print("Rows:")
	for _, r := range rows {
		log.Printf("  %-12s %-6s %s", r.name, r.length(), r.about)
	}
}

func (r row) length() string {
	if r.long {
		return "long"
	}
	return "short"
}

func choose(list string) ([]row, error) {
	names := strings.Split(list, ",")
	matches := func(r row, name string) bool { return name == r.name || name == r.length() || name == "all" }
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(r row) bool { return matches(r, name) }) {
			return nil, fmt.Errorf("there is no row %q; -help lists them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return matches(r, name) })
	}), nil
}

// run measures a row in a namespace of its own, and says whether that worked. A missed target is no failure.
func run(r row, repeats int, scale float64) bool {
	t := &attempt{}
	t.do(func() {
		cluster := dev.Connect(t)
		if r.long {
			cluster.Timeout *= 10
		}
		b := &bench{repeats: repeats, scale: scale, long: r.long}
		t.Cleanup(b.awaitNamespaceGone)
		b.Scenario = cluster.New(t)
		b.serveMarks()
		r.measure(b)
	})
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.do(cleanup)
	}
	return !t.failed
}

// attempt stands in for a test.
type attempt struct {
	cleanups []func()
	failed   bool
}

// do runs work in a goroutine, which Fatalf can end.
func (t *attempt) do(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	<-done
}

func (*attempt) Helper()                         {}
func (t *attempt) Cleanup(cleanup func())        { t.cleanups = append(t.cleanups, cleanup) }
func (t *attempt) Failed() bool                  { return t.failed }
func (*attempt) Logf(format string, args ...any) { log.Printf(format, args...) }

func (t *attempt) Fatalf(format string, args ...any) {
	log.Printf("FAILED: "+format, args...)
	t.failed = true
	runtime.Goexit()
}
