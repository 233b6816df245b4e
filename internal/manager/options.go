package manager

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/manager/gateway"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

// Options configures a manager. Bind describes those that are flags.
type Options struct {
	Namespace                                                                 string
	GatewayAddress, GatewayURL, MetricsAddress, HealthAddress, WebhookAddress string
	LeaderElect                                                               bool
	WatchNamespaces                                                           []string

	RunnerImage, RunnerPullPolicy, CacheClaim string
	RunnerResources                           corev1.ResourceRequirements

	DefaultEngine, TerraformVersion, OpenTofuVersion                   string
	TerraformMirror, TerraformKeyFile, OpenTofuMirror, OpenTofuKeyFile string
	ProviderMirror, CLIConfigFile                                      string

	MaxRuns, MaxRunsPerNamespace, RunHistory int
	PollInterval, JobTTL                     time.Duration
	FluxEventsURL                            string

	// RetryBase is the wait before the first retry. The runner of a removed pod counts as stopped once it has not
	// called for as long as Silence.
	RetryBase, Silence time.Duration
}

// DefaultOptions returns the defaults.
func DefaultOptions() Options {
	return Options{
		Namespace: os.Getenv("POD_NAMESPACE"), GatewayAddress: ":8443", MetricsAddress: ":8080", HealthAddress: ":8081", LeaderElect: true,
		DefaultEngine: v1alpha1.EngineTerraform, TerraformVersion: "1.15.5", OpenTofuVersion: "1.11.5",
		MaxRuns: 50, MaxRunsPerNamespace: 20, RunHistory: 10, PollInterval: time.Minute, JobTTL: 5 * time.Minute,
		RetryBase: 10 * time.Second, Silence: 10 * time.Second,
	}
}

// Bind makes flags of the options.
func (o *Options) Bind(flags *flag.FlagSet) {
	text := func(value *string, name, usage string) { flags.StringVar(value, name, *value, usage) }
	text(&o.Namespace, "namespace", "the manager's own namespace")
	text(&o.GatewayAddress, "gateway-address", "where the gateway listens")
	text(&o.GatewayURL, "gateway-url", "the https:// URL at which runners reach the gateway")
	text(&o.MetricsAddress, "metrics-address", "where metrics are served, over HTTPS and authenticated; empty for nowhere")
	text(&o.HealthAddress, "health-address", "where /healthz and /readyz are served")
	text(&o.WebhookAddress, "webhook-address", "where git push webhooks are taken, over HTTP; empty for nowhere")
	text(&o.RunnerImage, "runner-image", "the image of runners")
	text(&o.RunnerPullPolicy, "runner-pull-policy", "the pull policy of that image")
	text(&o.CacheClaim, "cache-claim", "a PersistentVolumeClaim that caches engines and providers, in each namespace that has it")
	text(&o.DefaultEngine, "default-engine", "Terraform or OpenTofu")
	text(&o.TerraformVersion, "terraform-version", "the default version of Terraform")
	text(&o.OpenTofuVersion, "opentofu-version", "the default version of OpenTofu")
	text(&o.TerraformMirror, "terraform-mirror", "a mirror of Terraform's releases")
	text(&o.TerraformKeyFile, "terraform-key-file", "the PGP key that signs them")
	text(&o.OpenTofuMirror, "opentofu-mirror", "a mirror of OpenTofu's releases")
	text(&o.OpenTofuKeyFile, "opentofu-key-file", "the PGP key that signs them")
	text(&o.ProviderMirror, "provider-mirror", "a provider network mirror")
	text(&o.CLIConfigFile, "cli-config-file", "CLI configuration for every run")
	text(&o.FluxEventsURL, "flux-events-url", "the URL of Flux's notification-controller")
	flags.BoolVar(&o.LeaderElect, "leader-elect", o.LeaderElect, "let one replica at a time reconcile")
	flags.IntVar(&o.MaxRuns, "max-runs", o.MaxRuns, "how many Jobs run at once")
	flags.IntVar(&o.MaxRunsPerNamespace, "max-runs-per-namespace", o.MaxRunsPerNamespace, "how many of them in one namespace")
	flags.IntVar(&o.RunHistory, "run-history", o.RunHistory, "how many runs, checks aside, are kept for each workspace")
	flags.DurationVar(&o.PollInterval, "poll-interval", o.PollInterval, "the time between polls of a git or OCI repository")
	flags.DurationVar(&o.JobTTL, "job-ttl", o.JobTTL, "how long a finished Job stays")
	flags.Func("watch-namespaces", "the namespaces to serve, with commas between them; empty for all", func(list string) error {
		o.WatchNamespaces = strings.Fields(strings.ReplaceAll(list, ",", " "))
		return nil
	})
	flags.Func("runner-resources", "the resources of runners, as JSON", func(value string) error {
		return json.Unmarshal([]byte(value), &o.RunnerResources)
	})
}

func (o *Options) validate() error {
	switch {
	case o.Namespace == "", o.RunnerImage == "", !strings.HasPrefix(o.GatewayURL, "https://"):
		return errors.New("--namespace, --runner-image and an https:// --gateway-url are required")
	case o.DefaultEngine != v1alpha1.EngineTerraform && o.DefaultEngine != v1alpha1.EngineOpenTofu:
		return errors.New("--default-engine must be Terraform or OpenTofu")
	case min(o.MaxRuns, o.MaxRunsPerNamespace, o.RunHistory) < 1, o.PollInterval <= 0:
		return errors.New("--max-runs, --max-runs-per-namespace, --run-history and --poll-interval must be positive")
	}
	return nil
}

func (o *Options) defaults() (gateway.Defaults, error) {
	var errs []error
	read := func(path string) string {
		if path == "" {
			return ""
		}
		data, err := os.ReadFile(path)
		errs = append(errs, err)
		return string(data)
	}
	defaults := gateway.Defaults{
		Engine:    o.DefaultEngine,
		Terraform: protocol.EngineRequest{Name: protocol.Terraform, Version: o.TerraformVersion, Mirror: o.TerraformMirror, Key: read(o.TerraformKeyFile)},
		OpenTofu:  protocol.EngineRequest{Name: protocol.OpenTofu, Version: o.OpenTofuVersion, Mirror: o.OpenTofuMirror, Key: read(o.OpenTofuKeyFile)},
		CLIConfig: read(o.CLIConfigFile), ProviderMirror: o.ProviderMirror,
	}
	return defaults, errors.Join(errs...)
}
