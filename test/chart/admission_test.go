package chart_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	admin    = ""
	editor   = "editor"
	approver = "oidc:approver"

	forged    = "approved-by must be"
	noApprove = "approving a plan takes the verb"
	noRelax   = "relaxing spec.requireApproval"

	planA = "aaaaaaaaaaaa"
	planB = "bbbbbbbbbbbb"

	denyRule  = `{name: a, match: "true", effect: Deny}`
	otherRule = `{name: b, match: "false", effect: Deny}`
)

// change is a request by user. It creates the workspace as after, or else patches one that is as before.
type change struct {
	name, user    string
	before, after string
	refusal       string
}

func approval(id, signature string) string {
	return fmt.Sprintf("{metadata: {annotations: {driftsafe.dev/approve: %s, driftsafe.dev/approved-by: %s}}}", id, signature)
}

func signed(id, user string) string { return approval(id, fmt.Sprintf(`"%s:%s"`, id, user)) }

func spec(fields string) string { return "{spec: {" + fields + "}}" }

func workspace(t *testing.T, name, fields string) *unstructured.Unstructured {
	t.Helper()
	ws := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(fields), &ws.Object))
	ws.SetAPIVersion("driftsafe.dev/v1alpha1")
	ws.SetKind("TerraformWorkspace")
	ws.SetNamespace("team")
	ws.SetName(name)
	must(t, unstructured.SetNestedField(ws.Object, "", "spec", "source", "inline", "main.tf"))
	return ws
}

func (c *cluster) attempt(t *testing.T, ch change) error {
	t.Helper()
	if ch.before == "" {
		return c.as(t, ch.user).Create(t.Context(), workspace(t, "db", ch.after), client.DryRunAll)
	}
	ws, kube := workspace(t, "db", ch.before), c.as(t, admin)
	must(t, kube.Create(t.Context(), ws))
	defer func() { must(t, kube.Delete(t.Context(), ws)) }()
	patch, err := yaml.YAMLToJSON([]byte(ch.after))
	must(t, err)
	return c.as(t, ch.user).Patch(t.Context(), ws, client.RawPatch(types.MergePatchType, patch))
}

// expectChanges tries each change, once the first, a refused one, shows that the policy is in force.
func (c *cluster) expectChanges(t *testing.T, changes []change) {
	t.Helper()
	eventually(t, "the policy is in force", func() bool {
		return strings.Contains(fmt.Sprint(c.attempt(t, changes[0])), changes[0].refusal)
	})
	for _, ch := range changes {
		err := c.attempt(t, ch)
		if (err == nil) != (ch.refusal == "") || !strings.Contains(fmt.Sprint(err), ch.refusal) {
			t.Errorf("%s: got %v, want refusal %q", ch.name, err, ch.refusal)
		}
	}
}

func TestAdmissionPolicy(t *testing.T) {
	t.Parallel()
	c := startCluster(t)

	c.install(t)
	c.expectChanges(t, []change{
		{"create in another's name", editor, "", signed(planA, approver), forged},
		{"sign in another's name", editor, "{}", signed(planA, approver), forged},
		{"sign in another's name as an administrator", admin, "{}", signed(planA, approver), forged},
		{"sign another plan", editor, "{}", approval(planA, planB+":editor"), forged},
		{"sign nothing", editor, "{}", approval("null", `":editor"`), forged},
		{"move a signature to a new plan", editor, signed(planA, approver), signed(planB, approver), forged},
		{"sign", editor, "{}", signed(planA, editor), ""},
		{"sign with a colon in the name", approver, signed(planA, editor), signed(planB, approver), ""},
		{"sign an approval in spec", editor, spec("approvedPlan: " + planA), approval("null", planA+":editor"), ""},
		{"approve unsigned", editor, "{}", approval(planA, "null"), ""},
		{"approve beside an old signature", editor, signed(planA, approver), spec("approvedPlan: " + planB), ""},
		{"commit what was signed", editor, signed(planA, approver), spec("approvedPlan: " + planA), ""},
		{"edit a signed workspace", editor, signed(planA, approver), spec("suspend: true"), ""},
		{"withdraw", editor, signed(planA, approver), approval("null", "null"), ""},
		{"restore", admin, "", signed(planA, approver), ""},
		{"restore a withdrawn approval", admin, "", approval("null", planA+":editor"), ""},
		{"revive a withdrawn approval", editor, approval(planB, `"`+planA+`:oidc:approver"`), signed(planA, approver), forged},
		{"relax the gate", editor, "{}", spec("requireApproval: Never"), ""},
	})

	c.install(t, "--set", "admissionPolicy.requireApproveVerb=true")
	rules := func(list ...string) string { return spec("rules: [" + strings.Join(list, ",") + "]") }
	c.expectChanges(t, []change{
		{"create approved", editor, "", approval(planA, "null"), noApprove},
		{"approve by annotation", editor, "{}", approval(planA, "null"), noApprove},
		{"approve in spec", editor, spec("approvedPlan: " + planA), spec("approvedPlan: " + planB), noApprove},
		{"take over a signature", editor, signed(planA, approver), signed(planA, editor), noApprove},
		{"approve with the verb", approver, "{}", signed(planA, approver), ""},
		{"forge with the verb", approver, "{}", signed(planA, editor), forged},
		{"withdraw", editor, signed(planA, approver), approval("null", "null"), ""},
		{"edit an approved workspace", editor, signed(planA, approver), spec("suspend: true"), ""},
		{"create", editor, "", "{}", ""},
		{"create ungated", editor, "", spec("requireApproval: Never"), noRelax},
		{"relax to Never", editor, "{}", spec("requireApproval: Never"), noRelax},
		{"relax to the default", editor, spec("requireApproval: Always"), spec("requireApproval: null"), noRelax},
		{"relax with the verb", approver, "{}", spec("requireApproval: Never"), ""},
		{"tighten", editor, spec("requireApproval: Never"), spec("requireApproval: Destructive"), ""},
		{"edit an ungated workspace", editor, spec("requireApproval: Never"), spec("suspend: true"), ""},
		{"add a rule", editor, rules(denyRule), rules(otherRule, denyRule), ""},
		{"change a rule", editor, rules(denyRule), rules(strings.Replace(denyRule, "true", "false", 1)), noRelax},
		{"remove the rules", editor, rules(denyRule), spec("rules: null"), noRelax},
		{"restore", admin, "", signed(planA, approver), ""},
	})
}
