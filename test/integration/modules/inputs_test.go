package modules_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	api "github.com/driftsafe/driftsafe/api/v1alpha1"
	sc "github.com/driftsafe/driftsafe/test/scenario"
	"github.com/driftsafe/driftsafe/test/servers"
)

// privateRegistry serves the module team/library/any to the holder of a token. It returns its host and CA file.
func privateRegistry(t *testing.T, token string) (host, caFile string) {
	t.Helper()
	archive := servers.NewArtifacts(t).Publish(files{"main.tf": says("registry")})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case req.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(req.URL.Path, "/terraform.json"):
			_, _ = io.WriteString(w, `{"modules.v1": "/modules/"}`)
		case strings.HasSuffix(req.URL.Path, "/versions"):
			_, _ = io.WriteString(w, `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`)
		default:
			w.Header().Set("X-Terraform-Get", archive.URL)
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func TestEnvParallelismAndEphemeralVariablesWork(t *testing.T) {
	t.Parallel()
	sc.EachEngine(t, start, func(f *fixture, engine sc.Edit) {
		const token = "canary-token"
		host, caFile := privateRegistry(f.t, token)
		// Two scripts at once would find each other's folder.
		module := fmt.Sprintf(`
variable "from_env" {}
variable "password" { ephemeral = true }
module "lib" { source = "%s/team/library/any" }
resource "terraform_data" "script" {
  count = 3
  provisioner "local-exec" {
    command     = "test \"$PASSWORD\" = hunter22 && mkdir busy && sleep 0.2 && rmdir busy"
    environment = { PASSWORD = var.password }
  }
}
output "said" { value = "${module.lib.said} ${var.from_env}" }
`, host)
		w := f.Apply("app", sc.Module(module), engine, sc.Var("password", "hunter22"), sc.Spec(func(s *api.WorkspaceSpec) { s.Engine.Parallelism = 1 }),
			sc.Env("TF_VAR_from_env", "env"), sc.Env("TF_LOG", "debug"), sc.Env("SSL_CERT_FILE", caFile),
			sc.Env("TF_TOKEN_"+strings.ReplaceAll(host, ".", "_"), token+"\n"))
		f.waitSaid(w, "registry env")
		sc.Equal(f, "the runs", len(w.Runs()), 1)
		log := f.Transcript(w.LastRun().Name).Log
		f.Contains("the log", log, "[DEBUG]")
		sc.Equal(f, "the token is in the log", strings.Contains(log, token), false)
	})
}

func TestBadInputIsRefusedByName(t *testing.T) {
	f := start(t)
	f.Contains("the refusal", fmt.Sprint(f.Client.Create(f.Ctx, f.Build("local", sc.Git("file:///srv/infra.git", "", "")))), "file://")

	registry := servers.NewRegistry(t)
	url, _ := registry.PushLayers("team/infra", "v1", "application/vnd.cncf.flux.content.v1.tar+gzip", escapingArchive(t))
	cases := []struct {
		w             *sc.Workspace
		reason, named string
	}{
		{f.Apply("backend", sc.Module(counter), sc.Backend("key", "prod")), api.ReasonInvalidSpec, "no backend block"},
		{f.Apply("terragrunt", sc.Files(files{"terragrunt.hcl": "inputs = {}"})), api.ReasonInvalidSpec, "Terragrunt"},
		{f.Apply("escape", sc.Spec(func(s *api.WorkspaceSpec) { s.Source.OCI = &api.OCISource{URL: url, Insecure: true} })), api.ReasonInvalidSpec, "../outside.tf"},
		{f.Apply("version", sc.Module(counter), sc.Spec(func(s *api.WorkspaceSpec) { s.Engine.Version = "1.2.3" })), api.ReasonPlanFailed, "engine.version"},
	}
	for _, c := range cases {
		f.wantStalled(c.w, c.reason, c.named)
		sc.Equal(f, "the retries of "+c.w.Name, c.w.Get().Status.Retries, 0)
	}
}

func escapingArchive(t *testing.T) []byte {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	sc.Must(t, errors.Join(archive.WriteHeader(&tar.Header{Name: "../outside.tf", Mode: 0o644}), archive.Close(), zipped.Close()))
	return out.Bytes()
}

func TestFilesAsWindowsSavesThemWorkOrNameTheCause(t *testing.T) {
	t.Parallel()
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	sc.EachEngine(t, start, func(f *fixture, engine sc.Edit) {
		f.Secret("vars", map[string]string{
			"size": windows("3\n"), "enabled": windows("True\n"), "zones": windows("[\n  \"a\",\n  \"b\",\n]\n"), "more.tfvars": windows("d = <<EOT\nsecret\nEOT"),
		})
		w := f.Apply("app", engine, sc.VarsFromSecret("vars"), sc.Spec(func(s *api.WorkspaceSpec) { s.VarFiles = []string{"prod.tfvars.json"} }), sc.Files(files{
			"terraform.tfvars": windows("a = \"implicit\"\n"), "x.auto.tfvars.json": windows("{\"b\": \"auto\"}\n"), "prod.tfvars.json": windows("{\"c\": \"named\"}\n"),
			"main.tf": windows(`variable "size" { type = number }
variable "enabled" { type = bool }
variable "zones" { type = list(string) }
variable "a" {}
variable "b" {}
variable "c" {}
variable "d" {}
output "said" { value = join(" ", concat([var.size, var.enabled, var.a, var.b, var.c, trimspace(var.d)], var.zones)) }
`),
		}))
		// The engines read this file by themselves, and refuse it.
		f.wantStalled(w, api.ReasonInvalidSpec, "x.auto.tfvars.json", "byte-order mark")
		w.Update(sc.Files(files{"x.auto.tfvars.json": `{"b": "auto"}`}))
		f.waitSaid(w, "3 true implicit auto named secret a b")
	})
}
