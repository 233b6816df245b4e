package policy

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// rotate changes the credentials, and lets the controller see that.
func (s *script) rotate() {
	s.credentials += "+"
	s.reconcile()
}

func TestNewCredentialsOnlyStartACheck(t *testing.T) {
	for reason, pause := range map[string]func(*script){
		v1alpha1.ReasonCancelled: func(s *script) {
			s.begin()
			s.annotate(v1alpha1.CancelAnnotation, s.l.LastRun)
			s.report(planned(plan.Create))
		},
		v1alpha1.ReasonApplyFailed: func(s *script) {
			s.run(planned(plan.Create))
			s.report(failed(protocol.Failure{Kind: protocol.FailedEngine}))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newScript(t)
			pause(s)
			s.rotate()
			s.claim()
			if trigger := s.l.Run.Trigger; trigger != ledger.TriggerCheck {
				t.Errorf("the run's trigger is %s", trigger)
			}
			s.report(planned(plan.Create))
			s.wantResting(reason)
		})
	}
}

func TestNewCredentialsSupersedeNoRunAndResetNoCount(t *testing.T) {
	s := newScript(t)
	for try := range int32(MaxRetries + 1) {
		s.begin()
		s.rotate()
		s.report(planned(plan.Create))
		s.wantApplying()
		s.report(failed(protocol.Failure{Kind: protocol.FailedEngine, Retryable: true}))
		if try < MaxRetries {
			s.rotate()
			s.wantResting(v1alpha1.ReasonRetrying)
		}
	}
	if s.l.Phase.Name() != ledger.PhasePaused {
		t.Errorf("after all retries, the phase is %s", s.l.Phase.Name())
	}
}

func TestNewCredentialsHurryARunThatLackedThemButNotForEver(t *testing.T) {
	for _, retryable := range []bool{true, false} {
		t.Run("retryable "+strconv.FormatBool(retryable), func(t *testing.T) {
			s, applies := newScript(t), 0
			for range 30 {
				s.rotate()
				s.claim()
				s.report(planned(plan.Create))
				if s.l.RunOpen() {
					applies++
					s.report(failed(protocol.Failure{Kind: protocol.FailedEngine, Retryable: retryable, Credentials: true}))
				}
			}
			want := 1 + MaxRetries
			if retryable {
				want += MaxRetries
			}
			if applies != want {
				t.Errorf("%d applies were started, want %d", applies, want)
			}
		})
	}
}

func TestANewDigestRuleIsNoNewIntent(t *testing.T) {
	s := newScript(t)
	s.run(cleanPlan())
	s.l.EphemeralVariables = []string{"token"}
	digests := UpdateDigestRule(s.ws, s.l, func(rule ledger.DigestRule) Digests {
		if len(rule.EphemeralVariables) == 0 {
			return Digests{Intent: s.inputs.Digest}
		}
		return Digests{Intent: "without the token", Credentials: "with it"}
	})
	s.inputs.Digest, s.credentials = digests.Intent, digests.Credentials
	s.wantResting(v1alpha1.ReasonInSync)
	if s.l.Synced != s.inputs {
		t.Errorf("the synced inputs are %+v, so the next diff would not count as drift", s.l.Synced)
	}
}

func TestAnEphemeralVariableInTheSpecIsNoSetting(t *testing.T) {
	s := newScript(t)
	setToken := func(value string) {
		s.ws.Spec.Vars = map[string]apiextensionsv1.JSON{"token": {Raw: []byte(strconv.Quote(value))}}
		s.ws.Spec.Runner.Env = []corev1.EnvVar{{Name: "TF_VAR_token", Value: value}}
	}
	setToken("first")
	s.run(planned(plan.Update))
	s.report(failed(protocol.Failure{Kind: protocol.FailedEngine}))
	s.l.EphemeralVariables = []string{"token"}
	UpdateDigestRule(s.ws, s.l, func(ledger.DigestRule) Digests { return Digests{Intent: s.inputs.Digest} })
	s.wantResting(v1alpha1.ReasonApplyFailed)

	setToken("second")
	s.wantResting(v1alpha1.ReasonApplyFailed)
}
