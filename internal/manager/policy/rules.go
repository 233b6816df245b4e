package policy

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// ruleCostLimit bounds the work of one rule on one change.
const ruleCostLimit = 1_000_000

// ruleChange is the variable "change" of a rule.
type ruleChange struct {
	Address string   `cel:"address"`
	Type    string   `cel:"type"`
	Action  string   `cel:"action"`
	Paths   []string `cel:"paths"`
}

var ruleEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		ext.NativeTypes(reflect.TypeFor[ruleChange](), ext.ParseStructTags(true)),
		ext.Strings(),
		cel.Variable("change", cel.ObjectType("policy.ruleChange")),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
	)
})

func compileRule(expression string) (cel.Program, error) {
	env, err := ruleEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if !ast.OutputType().IsExactType(cel.BoolType) {
		return nil, errors.New("line 1, column 1: the expression must give true or false")
	}
	if err := checkActionNames(ast); err != nil {
		return nil, err
	}
	return env.Program(ast, cel.CostLimit(ruleCostLimit))
}

// matchRules describes the first match of each rule that has the effect. A rule that cannot be evaluated matches.
func matchRules(rules []v1alpha1.Rule, effect v1alpha1.RuleEffect, changes []plan.Change) (matches []string) {
	for _, rule := range rules {
		if rule.Effect != effect {
			continue
		}
		if address, err := firstMatch(rule.Match, changes); err != nil {
			matches = append(matches, fmt.Sprintf("rule %s fails on %s (%v)", rule.Name, address, err))
		} else if address != "" {
			matches = append(matches, fmt.Sprintf("rule %s matches %s", rule.Name, address))
		}
	}
	return matches
}

func firstMatch(expression string, changes []plan.Change) (address string, err error) {
	program, err := compileRule(expression)
	if err != nil {
		return "this plan", err
	}
	for _, c := range changes {
		paths := changedPaths(c, anyField)
		for _, action := range actionsOf(c) {
			result, _, err := program.Eval(map[string]any{"change": ruleChange{c.Address, c.Type, string(action), paths}})
			if err != nil || result != types.False {
				return c.Address, err
			}
		}
	}
	return "", nil
}

// What a rule can see as change.action, beside a plan's own actions.
const (
	actionImport plan.Action = "import"
	actionMove   plan.Action = "move"
)

// actionsOf lists everything that a change does, so that an import with an update meets the rules for both.
func actionsOf(c plan.Change) (actions []plan.Action) {
	if c.Action != plan.Keep {
		actions = append(actions, c.Action)
	}
	if c.Import != "" {
		actions = append(actions, actionImport)
	}
	if c.MovedFrom != "" {
		actions = append(actions, actionMove)
	}
	return actions
}
