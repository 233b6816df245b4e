package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
)

// createOptions has the flags of create. A flag that sets a single field writes directly into spec.
type createOptions struct {
	spec                                    v1alpha1.WorkspaceSpec
	ref, secret                             string
	vars, varSecrets, envSecrets, dependsOn []string
	engine, mode, approval                  *choice
	interval                                time.Duration
	dryRun                                  bool
}

func (o *createOptions) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.ref, "ref", "", "Git branch, tag or commit (default: the remote's HEAD)")
	flags.StringVar((*string)(&o.spec.Source.Path), "path", "", "The root module's folder within the source")
	flags.StringVar(&o.secret, "secret", "", "Secret with the source's credentials")
	flags.StringArrayVar(&o.vars, "var", nil, "NAME=VALUE, a list or map as JSON; can be repeated")
	flags.StringArrayVar(&o.spec.VarFiles, "var-file", nil, "A .tfvars file in the source, relative to --path; can be repeated")
	flags.StringSliceVar(&o.varSecrets, "vars-from-secret", nil, "Secrets whose keys are variables")
	flags.StringSliceVar(&o.envSecrets, "env-from-secret", nil, "Secrets whose keys are environment variables, such as cloud credentials")
	flags.StringSliceVar(&o.dependsOn, "depends-on", nil, "Workspaces that must be ready first, as NAME or NAMESPACE/NAME")
	flags.StringVar(&o.spec.Runner.ServiceAccountName, "service-account", "", "The runner's service account")
	flags.StringVar(&o.spec.Engine.Version, "engine-version", "", "An exact version or a constraint")
	flags.StringVar(&o.spec.StateName, "state-name", "", "Take over the state of this name")
	flags.DurationVar(&o.interval, "drift-interval", 0, "Time between drift checks (default 1h)")
	flags.BoolVar(&o.spec.Suspend, "suspend", false, "Run nothing yet, so that state can be pushed first")
	flags.BoolVar(&o.dryRun, "dry-run", false, "Print the manifest and create nothing; needs no cluster")
	o.engine = newChoice("", v1alpha1.EngineTerraform, v1alpha1.EngineOpenTofu)
	o.engine.register(cmd, flags, "engine", "", "The engine")
	o.mode = newChoice("", string(v1alpha1.ModeApply), string(v1alpha1.ModeObserve))
	o.mode.register(cmd, flags, "mode", "", "Whether plans are applied")
	o.approval = newChoice("", string(v1alpha1.ApprovalAlways), string(v1alpha1.ApprovalDestructive), string(v1alpha1.ApprovalNever))
	o.approval.register(cmd, flags, "require-approval", "", "Which plans wait for a person (by default the destructive ones)")
}

func (a *app) createCommand() *cobra.Command {
	var (
		o    createOptions
		wait waitFlags
	)
	cmd := &cobra.Command{
		Use: "create NAME SOURCE", Short: "Create a workspace from a git or OCI URL, or a local folder", Args: cobra.ExactArgs(2),
		Example: "  kubectl driftsafe create db https://git.example.com/infra.git --path db --wait\n" +
			"  kubectl driftsafe create demo ./module --var size=3 --dry-run > demo.yaml",
	}
	o.register(cmd)
	wait.register(cmd)
	format := outputFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("wait", "dry-run")
	cmd.MarkFlagsMutuallyExclusive("wait", "suspend")
	cmd.MarkFlagsMutuallyExclusive("wait", "output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ws, err := a.newWorkspace(args[0], strings.TrimSpace(args[1]), &o)
		if err != nil {
			return err
		}
		if o.dryRun {
			return a.printManifest(ws, format)
		}
		if err := a.connect(); err != nil {
			return err
		}
		ws.Namespace = a.namespace
		request, err := a.client.Create(cmd.Context(), ws.DeepCopy())
		if err != nil {
			return err
		}
		if format.value != "" {
			return a.printManifest(ws, format)
		}
		return a.reportRequest(cmd.Context(), request, "Created.", wait)
	}
	return cmd
}

func (a *app) printManifest(ws *v1alpha1.TerraformWorkspace, format *choice) error {
	return show(a.out, newChoice(cmp.Or(format.value, "yaml")), ws, nil)
}

func (a *app) newWorkspace(name, source string, o *createOptions) (*v1alpha1.TerraformWorkspace, error) {
	spec := o.spec
	spec.Engine.Name, spec.Mode, spec.RequireApproval = o.engine.value, v1alpha1.Mode(o.mode.value), v1alpha1.ApprovalPolicy(o.approval.value)
	spec.Drift.Interval.Duration = o.interval
	vars, err := parseVars(o.vars)
	if err != nil {
		return nil, err
	}
	spec.Vars = vars
	for _, secret := range o.varSecrets {
		spec.VarsFrom = append(spec.VarsFrom, v1alpha1.VarsSource{SecretRef: &v1alpha1.LocalReference{Name: secret}})
	}
	for _, secret := range o.envSecrets {
		ref := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}
		spec.Runner.EnvFrom = append(spec.Runner.EnvFrom, corev1.EnvFromSource{SecretRef: ref})
	}
	for _, other := range o.dependsOn {
		namespace, name := path.Split(other)
		spec.DependsOn = append(spec.DependsOn,
			v1alpha1.WorkspaceReference{LocalReference: v1alpha1.LocalReference{Name: name}, Namespace: strings.TrimSuffix(namespace, "/")})
	}
	if err := a.setSource(&spec.Source, source, o); err != nil {
		return nil, err
	}
	return &v1alpha1.TerraformWorkspace{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.WorkspaceKind},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: *a.flags.Namespace},
		Spec:       spec,
	}, nil
}

var gitURL = regexp.MustCompile(`^((?i:https?|ssh)://|[\w.-]+@[\w.-]+:).`)

func (a *app) setSource(into *v1alpha1.Source, source string, o *createOptions) error {
	var secret *v1alpha1.LocalReference
	if o.secret != "" {
		secret = &v1alpha1.LocalReference{Name: o.secret}
	}
	info, err := os.Stat(source)
	switch {
	case gitURL.MatchString(source):
		into.Git = &v1alpha1.GitSource{URL: source, Ref: o.ref, SecretRef: secret}
	case o.ref != "":
		return usageError("--ref needs a git URL")
	case strings.HasPrefix(strings.ToLower(source), "oci://"):
		into.OCI = &v1alpha1.OCISource{URL: source, SecretRef: secret}
	case err != nil || !info.IsDir():
		return usageError(fmt.Sprintf("%s is neither a folder nor a URL that starts with https://, http://, ssh://, user@host: or oci://", source))
	case secret != nil:
		return usageError("--secret needs a git or OCI URL")
	default:
		return a.inlineFolder(into, source, o.spec.Suspend)
	}
	return nil
}

func parseVars(settings []string) (map[string]apiextensionsv1.JSON, error) {
	vars := map[string]apiextensionsv1.JSON{}
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok || name == "" {
			return nil, usageError("--var takes NAME=VALUE")
		}
		raw := []byte(value)
		// Anything but a JSON list or map is passed as a string, so that a version such as 1.10 does not become 1.1.
		// The engine converts the string if the variable is a number or a bool.
		if !strings.HasPrefix(value, "[") && !strings.HasPrefix(value, "{") || !json.Valid(raw) {
			var err error
			raw, err = json.Marshal(value)
			if err != nil {
				return nil, err
			}
		}
		vars[name] = apiextensionsv1.JSON{Raw: raw}
	}
	return vars, nil
}
