package policy

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/testtool"
)

var updateDocs = flag.Bool("update", false, "write the lifecycle's tables into docs/architecture.md")

func TestTheDocsShowTheLifecycle(t *testing.T) {
	path := filepath.Join(testtool.Root(), "docs", "architecture.md")
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	page := string(data)
	for name, table := range map[string]string{"phases": phasesTable(), "transitions": transitionsTable(t)} {
		begin, end := "<!-- begin "+name+" -->\n", "<!-- end "+name+" -->"
		before, rest, _ := strings.Cut(page, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			t.Fatalf("%s has no place for the table of %s", path, name)
		}
		page = before + begin + table + end + after
	}
	if *updateDocs {
		err = os.WriteFile(path, []byte(page), 0o644)
	} else if page != string(data) {
		t.Errorf("%s is out of date: run this test with -update", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnEventHasOneRowForEachPhaseAtMost(t *testing.T) {
	for i, row := range transitions {
		for _, earlier := range transitions[:i] {
			shared := slices.ContainsFunc(row.from.phases, func(p ledger.PhaseName) bool { return slices.Contains(earlier.from.phases, p) })
			if earlier.on == row.on && shared {
				t.Errorf("%s has two rows for one phase", row.on)
			}
		}
	}
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func phasesTable() string {
	table := tableRow("Phase", "Ready", "Also True", "Checks run", "A run follows without a person") + "|---|---|---|---|---|\n"
	yes := map[bool]string{true: "yes"}
	for _, rule := range phaseRules {
		table += tableRow("`"+string(rule.phase)+"`", string(rule.shows.ready), rule.shows.also, yes[rule.checks], yes[rule.runFollows])
	}
	return table
}

func transitionsTable(t *testing.T) string {
	meanings := eventMeanings(t)
	table := tableRow("Event", "In", "Then", "The approval", "The pause", "Retry counts") + "|---|---|---|---|---|---|\n"
	for i, row := range transitions {
		name := "**" + string(row.on) + "**"
		if i == 0 || transitions[i-1].on != row.on {
			name += ": " + meanings[row.on]
		}
		from := row.from.name
		if from == "" {
			from = strings.ReplaceAll(strings.Trim(fmt.Sprint(row.from.phases), "[]"), " ", ", ")
		}
		then := string(row.to)
		switch {
		case row.stop != "":
			then = "the run stops"
		case row.owesCheck:
			then = "a check"
		}
		table += tableRow(name, from, then, string(row.approval), string(row.pause), string(row.retries))
	}
	return table
}

// eventMeanings reads the comment beside each event in transitions.go.
func eventMeanings(t *testing.T) map[ledger.Event]string {
	file, err := parser.ParseFile(token.NewFileSet(), "transitions.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	meanings := map[ledger.Event]string{}
	for node := range ast.Preorder(file) {
		if spec, isConstant := node.(*ast.ValueSpec); isConstant && spec.Comment != nil {
			meanings[ledger.Event(strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`))] = strings.TrimSpace(spec.Comment.Text())
		}
	}
	for _, row := range transitions {
		if meanings[row.on] == "" {
			t.Errorf("event %s has no comment", row.on)
		}
	}
	return meanings
}
