package gateway

import (
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/inputs"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// wireStep turns a stored step into the one that a runner gets.
func wireStep(s ledger.Step) protocol.Step {
	return protocol.Step{
		Number: s.Number, Kind: protocol.StepKind(s.Kind), Plan: protocol.PlanOptions(s.Plan),
		Addresses: s.Addresses, LockID: s.LockID, KeepWarm: s.KeepWarm, Message: s.Message,
	}
}

// wireModule turns resolved inputs into those that a runner gets.
func wireModule(resolved inputs.Resolved) protocol.Module {
	m := resolved.Module
	return protocol.Module{
		Source: protocol.Source{Files: m.Source.Files, Remote: resolved.Remote(), Archive: m.Source.Archive, Pin: m.Source.Pin, WatchPaths: m.Source.WatchPaths},
		Path:   m.Path, VarFiles: m.VarFiles, Variables: wireValues(m.Variables), Fallback: wireValues(m.Fallback),
		Backend: wireValues(m.Backend), BackendWorkspace: m.BackendWorkspace, Env: wireValues(m.Env), Parallelism: m.Parallelism,
	}
}

func wireValues(values []ledger.Value) (wire []protocol.Value) {
	for _, value := range values {
		wire = append(wire, protocol.Value(value))
	}
	return wire
}
