package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/address"
	"github.com/driftsafe/driftsafe/internal/ledger"
)

// Validate checks what admission cannot: rules, time zones and a one-time run's request.
func Validate(ws *v1alpha1.TerraformWorkspace) error {
	for i, rule := range ws.Spec.Rules {
		if _, err := compileRule(rule.Match); err != nil {
			return fmt.Errorf("spec.rules[%d].match (rule %s): %w", i, rule.Name, err)
		}
	}
	for i, window := range ws.Spec.ApplyWindows {
		if _, err := parseWindow(window); err != nil {
			return fmt.Errorf("spec.applyWindows[%d]: %w", i, err)
		}
	}
	if once := ws.Annotations[v1alpha1.OnceAnnotation]; once != "" {
		if _, err := parseScope(once); err != nil {
			return fmt.Errorf("annotation %s: %w", v1alpha1.OnceAnnotation, err)
		}
	}
	return nil
}

// parseScope reads the request for a one-time run.
func parseScope(text string) (*ledger.Scope, error) {
	scope := &ledger.Scope{}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(scope); err != nil {
		return nil, fmt.Errorf(`write JSON such as {"id": "1", "exclude": ["helm_release.app"]}, with exclude, target or replace: %w`, err)
	}
	lists := [][]string{scope.Exclude, scope.Target, scope.Replace}
	if len(slices.Concat(lists...)) == 0 {
		return nil, errors.New("name at least one address under exclude, target or replace")
	}
	for _, addresses := range lists {
		for i, written := range addresses {
			canonical, err := address.Canonical(written)
			if err != nil {
				return nil, err
			}
			addresses[i] = canonical
		}
	}
	return scope, nil
}
