package faults_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager"
	"github.com/driftsafe/driftsafe/test/fakecloud"
	"github.com/driftsafe/driftsafe/test/fakecloud/faketest"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestSecretsOfOthersAreNeitherWrittenNorDeleted(t *testing.T) {
	f := start(t)
	names := []string{"outputs-outputs", "driftsafe-ledger-ledger"}
	versions := func() (all string) {
		for _, name := range names {
			var secret corev1.Secret
			f.Read(name, &secret)
			all += secret.ResourceVersion + " "
		}
		return all
	}
	for _, name := range names {
		f.Secret(name, map[string]string{"data": "theirs"})
	}
	before := versions()
	for i, c := range []struct{ name, reason string }{{"outputs", api.ReasonOutputsFailed}, {"ledger", api.ReasonStateConflict}} {
		w := f.Apply(c.name, trivial, sc.DeletionPolicy(api.DeletionDestroy))
		f.Contains("the message", sc.Ready(w.WaitStalled(c.reason)).Message, names[i])
		w.Delete()
		w.WaitGone()
	}
	sc.Equal(f, "the Secrets' versions", versions(), before)
}

func TestAPodTemplateCannotUndoThePromises(t *testing.T) {
	f := start(t)
	runner := func(fields string) string { return `{"spec": {"containers": [{"name": "runner", ` + fields + `}]}}` }
	w := f.Apply("app", trivial, sc.PodTemplate(`{"spec": {"restartPolicy": "OnFailure"}}`))
	for _, c := range []struct{ patch, named string }{
		{`{"spec": {"restartPolicy": "OnFailure"}}`, "restartPolicy"},
		{`{"spec": {"terminationGracePeriodSeconds": 30}}`, "terminationGracePeriodSeconds"},
		{`{"spec": {"activeDeadlineSeconds": 60}}`, "activeDeadlineSeconds"},
		{`{"spec": {"serviceAccountName": "other"}}`, "service account"},
		{`{"spec": {"hostname": "laptop"}}`, "host name"},
		{`{"spec": {"shareProcessNamespace": true}}`, "process namespace"},
		{`{"metadata": {"labels": {"driftsafe.dev/workspace": "other"}}}`, "labels"},
		{`{"spec": {"containers": [{"name": "sidecar", "image": "proxy"}]}}`, "initContainers"},
		{`{"spec": {"volumes": [{"name": "driftsafe-token", "projected": null, "emptyDir": {}}]}}`, "driftsafe-token"},
		{`{"spec": {"tolerations": [{"kee": "typo"}]}}`, "kee"},
		{runner(`"command": ["true"]`), "command"},
		{runner(`"livenessProbe": {"exec": {"command": ["false"]}}`), "probes"},
		{runner(`"env": [{"name": "DRIFTSAFE_STATE", "value": "other"}]`), "DRIFTSAFE_"},
	} {
		w.Update(sc.PodTemplate(c.patch))
		f.Contains("the message", sc.Ready(w.WaitStalled(api.ReasonInvalidSpec)).Message, c.named)
	}
	sc.Equal(f, "the Jobs", len(w.Jobs()), 0)
}

func TestAServersAnswerIsNeverEchoed(t *testing.T) {
	f := start(t)
	for i, status := range []int{http.StatusOK, http.StatusInternalServerError} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"errors": [{"code": "canary", "message": "canary"}]}`)
		}))
		t.Cleanup(server.Close)
		oci := sc.Spec(func(s *api.WorkspaceSpec) {
			s.Source.OCI = &api.OCISource{URL: strings.Replace(server.URL, "http", "oci", 1) + "/team/infra:v1", Insecure: true}
		})
		for kind, source := range map[string]sc.Edit{"git": sc.Git(server.URL+"/infra.git", "", ""), "oci": oci} {
			w := f.Apply(fmt.Sprint(kind, i), source)
			w.Wait("it is not Ready", func(ws *api.TerraformWorkspace) bool { return sc.Ready(ws).Status == metav1.ConditionFalse })
			f.Lacks("the status", f.JSON([]any{w.History(), w.Events()}), "canary")
		}
	}
	f.Lacks("the manager's log", f.JSON(f.env.Log(f.Namespace)), "canary")
}

// receiver stands in for Flux's notification-controller.
type receiver struct {
	mu     sync.Mutex
	events strings.Builder
	// hang keeps every request waiting until its sender gives up.
	hang bool
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	_, _ = io.Copy(&r.events, req.Body)
	r.mu.Unlock()
	if r.hang {
		<-req.Context().Done()
	}
}

func (r *receiver) received() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events.String()
}

// observe restarts the manager with metrics and a receiver of events.
func (f *fixture) observe(r *receiver) (scrape func(token string) (int, string)) {
	f.t.Helper()
	server, address := httptest.NewServer(r), testenv.FreeAddress(f.t)
	f.t.Cleanup(server.Close)
	f.env.Manager.Restart(f.t, func(o *manager.Options) { o.MetricsAddress, o.FluxEventsURL = address, server.URL })
	// The certificate of the metrics is self-signed.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	return func(token string) (status int, body string) {
		f.Eventually("metrics are served", func() bool {
			status, body = f.call(client, http.MethodGet, "https://"+address+"/metrics", token, "")
			return status != 0
		})
		return status, body
	}
}

func (f *fixture) metricsToken() string {
	f.t.Helper()
	f.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "prometheus"}})
	f.env.Kubectl(f.t, "create", "clusterrolebinding", f.Namespace, "--clusterrole=driftsafe-metrics-reader", "--serviceaccount="+f.Namespace+":prometheus")
	return f.token("prometheus", nil)
}

func TestAReceiverThatHangsBlocksNothingAndMetricsNeedARole(t *testing.T) {
	f := alone(t)
	events := &receiver{hang: true}
	scrape, token := f.observe(events), f.metricsToken()
	f.Apply("app", trivial).WaitReady()
	f.Eventually("an event has arrived", func() bool { return strings.Contains(events.received(), `"kind":"TerraformWorkspace"`) })

	status, _ := scrape("")
	sc.Equal(f, "a scrape with no token", status, http.StatusUnauthorized)
	status, _ = scrape(f.token("default", nil))
	sc.Equal(f, "a scrape with no role", status, http.StatusForbidden)
	_, metrics := scrape(token)
	f.Contains("the metrics", metrics, `namespace="`+f.Namespace+`"`)
}

// leaky puts secrets wherever a module can. Its provisioner also prints the engine's whole environment.
const leaky = `
variable "from_secret" {}
variable "marked" { sensitive = true }
variable "from_env" {}
variable "broken" { default = false }
resource "fake_object" "app" {
  name   = "app"
  value  = var.from_secret
  secret = var.marked
}
resource "terraform_data" "script" {
  input = "${var.from_env} ${base64encode(var.from_secret)}"
  provisioner "local-exec" {
    command = "echo ${self.input}; env; git config --list || true"
  }
}
resource "terraform_data" "failing" {
  count = var.broken ? 1 : 0
  input = tonumber(var.from_secret)
}
output "plain" { value = var.from_secret }
output "marked" {
  value     = var.marked
  sensitive = true
}
`

func TestCanariesShowNowhere(t *testing.T) {
	f := alone(t)
	events := &receiver{}
	scrape, token := f.observe(events), f.metricsToken()
	git := servers.NewGit(t, servers.BasicAuth("bot", "canary-git"))
	repo := git.Repo("infra")
	repo.Commit(map[string]string{"main.tf": faketest.Header(f.cloud.Client) + leaky, "terraform.tfvars": `marked = "canary-marked"`})
	f.SecretBytes("git", git.Credentials())
	// The capital makes the cloud's lower-case answer an inconsistency, whose diagnostic quotes both values.
	f.Secret("vars", map[string]string{"from_secret": "canary-Variable"})
	f.Secret("env", map[string]string{"TF_VAR_from_env": "canary-tf-var", "CLOUD_KEY": "canary-env"})
	f.Must(f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: fakecloud.LowerValue, Times: 1}))
	w := f.Apply("app", sc.Git(repo.URL, "", "git"), sc.VarsFromSecret("vars"), sc.RequireApproval(api.ApprovalAlways), sc.EnvFromSecret("env"))
	first := w.WaitPlan().ID
	w.Approve(first)
	w.Update(sc.NoApproval)
	w.WaitReady()
	sc.Equal(f, "the output", w.Outputs()["plain"], "canary-Variable")
	w.Update(sc.Var("broken", true))
	w.WaitStalled(api.ReasonPlanFailed)
	f.Eventually("the failure is announced", func() bool { return strings.Contains(events.received(), api.ReasonPlanFailed) })

	_, metrics := scrape(token)
	shown := map[string]string{
		"the status": f.JSON([]any{w.History(), w.Runs()}), "an Event": f.JSON(w.Events()), "a pod": f.JSON([]any{w.Jobs(), w.Pods()}),
		"a metric": metrics, "a notification": events.received(), "the manager's log": f.JSON(f.env.Log("")),
	}
	for _, pod := range w.Pods() {
		shown["a runner's log"] += f.Logs(pod.Name)
	}
	for _, run := range w.Runs() {
		if len(run.Status.Steps) > 0 {
			shown["a stored log or plan"] += f.JSON(f.Transcript(run.Name))
		}
	}
	f.Contains("the log", shown["a runner's log"], "CLOUD_KEY=")
	f.Lacks("the engine's environment", shown["a runner's log"], "DRIFTSAFE_")
	for what, text := range shown {
		f.Lacks(what, text, "canary")
		for _, secret := range []string{"canary-Variable", "bot:canary-git"} {
			f.Lacks(what, text, base64.RawStdEncoding.EncodeToString([]byte(secret)))
		}
	}
}
