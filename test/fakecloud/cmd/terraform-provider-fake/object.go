package main

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/driftsafe/driftsafe/test/fakecloud"
)

func (*provider) UpgradeResourceState(_ context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	value, err := req.RawState.Unmarshal(objectType)
	if err != nil {
		return nil, err
	}
	state, err := tfprotov6.NewDynamicValue(objectType, value)
	return &tfprotov6.UpgradeResourceStateResponse{UpgradedState: &state}, err
}

func (*provider) ImportResourceState(_ context.Context, req *tfprotov6.ImportResourceStateRequest) (*tfprotov6.ImportResourceStateResponse, error) {
	imported := fields{"set": setOf(setBlock), "log": setOf(logBlock)}
	imported.load(fakecloud.Object{ID: req.ID})
	state, err := imported.encode(objectType)
	return &tfprotov6.ImportResourceStateResponse{
		ImportedResources: []*tfprotov6.ImportedResource{{TypeName: req.TypeName, State: state}},
	}, err
}

func (p *provider) ReadResource(_ context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	current, err := decode(req.CurrentState, objectType)
	if err != nil {
		return nil, err
	}
	reply, failure := p.call(fakecloud.Request{Op: fakecloud.Read, Object: current.object()})
	if reply.Object != nil {
		current.load(*reply.Object)
	} else if failure == nil {
		current = nil
	}
	state, err := current.encode(objectType)
	return &tfprotov6.ReadResourceResponse{NewState: state, Diagnostics: diagnostics(failure)}, err
}

func (p *provider) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	prior, priorErr := decode(req.PriorState, objectType)
	planned, plannedErr := decode(req.PlannedState, objectType)
	if err := errors.Join(priorErr, plannedErr); err != nil {
		return nil, err
	}
	result, failure := p.apply(ctx, prior, planned)
	state, err := result.encode(objectType)
	return &tfprotov6.ApplyResourceChangeResponse{NewState: state, Diagnostics: diagnostics(failure)}, err
}

func (p *provider) apply(ctx context.Context, prior, planned fields) (fields, error) {
	if planned == nil {
		if _, err := p.call(fakecloud.Request{Op: fakecloud.Delete, Object: prior.object()}); err != nil {
			return prior, err
		}
		return nil, nil
	}
	req := fakecloud.Request{Op: fakecloud.Update, Object: planned.object()}
	if prior == nil {
		req.Op, req.Token = fakecloud.Create, rand.Text()
	}
	reply, err := p.call(req)
	if prior == nil && errors.Is(err, context.Canceled) {
		var abortErr error
		// The plugin server cancels ctx, too, when the provider is stopped.
		reply.Object, abortErr = p.cloud.Abort(context.WithoutCancel(ctx), req.Token)
		err = errors.Join(err, abortErr)
	}
	switch {
	case reply.Object == nil:
		return prior, err
	case reply.Fault == fakecloud.Vanish:
		return nil, nil
	}
	result := maps.Clone(planned)
	result.load(*reply.Object)
	if reply.Fault == fakecloud.LeaveUnknown {
		result["link"] = unknown
	}
	return result, err
}
