package main

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/driftsafe/driftsafe/test/fakecloud"
)

// arguments are the parts of a fake_object that a module sets.
var arguments = []string{"name", "zone", "value", "secret", "network", "set", "log"}

func (p *provider) PlanResourceChange(_ context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	prior, priorErr := decode(req.PriorState, objectType)
	planned, configErr := decode(req.Config, objectType)
	if err := errors.Join(priorErr, configErr); err != nil {
		return nil, err
	}
	subject := planned.object()
	subject.ID = prior.text("id")
	reply, failure := p.call(fakecloud.Request{Op: p.planOp, Object: subject})

	resp := &tfprotov6.PlanResourceChangeResponse{Diagnostics: diagnostics(failure)}
	config := maps.Clone(planned)
	if err := planLikeLegacySDK(planned, reply.Object); err != nil {
		return nil, err
	}
	// Like that SDK, ask the engine to tolerate a plan that strays from the configuration.
	resp.UnsafeToUseLegacyTypeSystem = !maps.EqualFunc(config, planned, tftypes.Value.Equal) //nolint:staticcheck // Imitating that SDK is the point.

	changed := prior == nil
	for _, name := range arguments {
		if prior == nil || planned[name].Equal(prior[name]) {
			continue
		}
		changed = true
		if name == "name" || name == "zone" || reply.Frozen {
			resp.RequiresReplace = append(resp.RequiresReplace, tftypes.NewAttributePath().WithAttributeName(name))
		}
	}
	planComputed(planned, prior, changed, reply.Fault)
	if reply.Fault == fakecloud.BreakPlan {
		planned["value"] = text("unasked")
	}
	var err error
	resp.PlannedState, err = planned.encode(objectType)
	return resp, err
}

// planComputed plans the etag as a known value, which is what lets faults contradict it.
func planComputed(planned, prior fields, changed bool, fault fakecloud.Kind) {
	planned["id"], planned["link"] = unknown, unknown
	if prior != nil {
		planned["id"], planned["link"], planned["etag"] = prior["id"], prior["link"], prior["etag"]
	}
	switch {
	case !changed:
	case fault == fakecloud.ChangePlan, fault == fakecloud.Unstable:
		planned["etag"] = text(rand.Text())
	default:
		planned["etag"] = text("as-planned")
	}
}

// planLikeLegacySDK plans differently while something is not yet known or made,
// in the three ways that trouble real providers.
func planLikeLegacySDK(planned fields, network *fakecloud.Object) error {
	if network != nil {
		planned["network"] = text(network.Link())
	}
	if !planned["log"].IsKnown() {
		planned["log"] = setOf(logBlock, fields{"category": unknown}.value(logBlock.ValueType()))
	}
	if !planned["set"].IsKnown() {
		return nil
	}
	var elements, typed []tftypes.Value
	if err := planned["set"].As(&elements); err != nil {
		return err
	}
	for _, element := range elements {
		set, err := fieldsOf(element)
		if err != nil {
			return err
		}
		if set = maps.Clone(set); set["type"].IsNull() && set["value"].IsKnown() {
			set["type"] = text("")
		}
		typed = append(typed, set.value(setBlock.ValueType()))
	}
	planned["set"] = setOf(setBlock, typed...)
	return nil
}
