package policy

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

func TestAnUploadedStateShowsInStatusOnceItsRunEnds(t *testing.T) {
	s := newScript(t)
	s.begin()
	s.report(planned(plan.Create))
	s.reconcile()
	if err := AddUploadedVersion(s.l, ledger.Version{Lineage: "one", Serial: 7, Resources: 1}); err != nil {
		t.Fatal(err)
	}
	if during := Status(s.snapshot()); !equality.Semantic.DeepEqual(during, s.ws.Status) {
		t.Errorf("status changed during the apply, to %+v", during)
	}
	s.report(protocol.Report{Applied: &protocol.Applied{Completed: 1}}, func(f *Facts) {
		f.Report.State = &protocol.StateInfo{Lineage: "one", Serial: 7, Resources: 1}
	})
	if state := Status(s.snapshot()).State; s.l.RunOpen() || state == nil || state.Serial != 7 || state.Resources != 1 {
		t.Errorf("after the run, status shows the state %+v, want serial 7 and 1 resource", state)
	}
}
