package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	celast "github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"

	"github.com/driftsafe/driftsafe/internal/plan"
)

// ruleActions lists every value of change.action.
var ruleActions = []string{
	string(plan.Create), string(plan.Update), string(plan.Delete), string(plan.Replace),
	string(plan.Forget), string(actionImport), string(actionMove), string(plan.Invoke),
}

func equalText(action, text string) bool { return action == text }

// actionTests has, for each CEL function that compares text, the test of whether an action passes it.
var actionTests = map[string]func(action, text string) bool{
	operators.Equals: equalText, operators.NotEquals: equalText, operators.In: equalText,
	overloads.StartsWith: strings.HasPrefix, overloads.EndsWith: strings.HasSuffix, overloads.Contains: strings.Contains,
	overloads.Matches: func(action, pattern string) bool {
		matched, _ := regexp.MatchString(pattern, action) // the compiler has checked the pattern
		return matched
	},
}

// checkActionNames refuses a rule that compares change.action with text that no action has, such as "destroy". Such a
// rule would never match, and so would protect nothing.
func checkActionNames(rule *cel.Ast) error {
	for _, call := range celast.MatchDescendants(celast.NavigateAST(rule.NativeRep()), celast.KindMatcher(celast.CallKind)) {
		passes, operands := actionTests[call.AsCall().FunctionName()], call.Children()
		if passes == nil || !slices.ContainsFunc(operands, isAction) {
			continue
		}
		for _, operand := range operands {
			for _, text := range textsOf(operand) {
				if !slices.ContainsFunc(ruleActions, func(action string) bool { return passes(action, text) }) {
					return fmt.Errorf("no change.action fits %q: the actions are %s", clip(text, 64), strings.Join(ruleActions, ", "))
				}
			}
		}
	}
	return nil
}

// isAction says whether an expression is change.action, perhaps after a function that leaves an action as it is.
func isAction(e celast.NavigableExpr) bool {
	if e.Kind() == celast.CallKind && slices.Contains([]string{"lowerAscii", "trim", "string"}, e.AsCall().FunctionName()) {
		return isAction(e.Children()[0])
	}
	return e.Kind() == celast.SelectKind && e.AsSelect().FieldName() == "action"
}

// textsOf returns the texts that an expression can stand for: a literal, the literals of a list or of a map's keys, or
// those of the list that a macro such as exists goes through.
func textsOf(e celast.NavigableExpr) (texts []string) {
	var parts []celast.Expr
	switch e.Kind() {
	case celast.ListKind:
		parts = e.AsList().Elements()
	case celast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key())
		}
	case celast.IdentKind:
		for outer, found := e.Parent(); found; outer, found = outer.Parent() {
			if outer.Kind() == celast.ComprehensionKind && outer.AsComprehension().IterVar() == e.AsIdent() {
				return textsOf(outer.Children()[0])
			}
		}
	default:
		parts = []celast.Expr{e}
	}
	for _, part := range parts {
		if part.Kind() != celast.LiteralKind {
			continue
		}
		if text, isText := part.AsLiteral().(types.String); isText {
			texts = append(texts, string(text))
		}
	}
	return texts
}
