package runner

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/driftsafe/driftsafe/internal/protocol"
)

// cliArgs has the flags from TF_CLI_ARGS, TF_CLI_ARGS_init, TF_CLI_ARGS_plan and TF_CLI_ARGS_apply.
type cliArgs struct {
	parallelism int
	lockTimeout string
	varFiles    []string
	variables   []protocol.Value
	// backend has each -backend-config, and init the other arguments of init.
	backend, init []string
}

// extractCLIArgs reads the TF_CLI_ARGS variables, and removes them from the environment. If they stayed, some flags
// would change the plan without the runner knowing, and the runner's own flags would override others.
func extractCLIArgs() (cliArgs, error) {
	var args cliArgs
	for _, command := range []string{"", "_init", "_plan", "_apply"} {
		name := "TF_CLI_ARGS" + command
		words, err := shellwords.Parse(os.Getenv(name))
		if err != nil {
			return args, specFailure("%s cannot be split into arguments. Check its quotes.", name)
		}
		for len(words) > 0 {
			if words, err = args.parseFlag(name, words); err != nil {
				return args, err
			}
		}
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "TF_CLI_ARGS") {
			if err := os.Unsetenv(name); err != nil {
				return args, err
			}
		}
	}
	return args, nil
}

var (
	flagsWithValue = []string{"parallelism", "lock-timeout", "var", "var-file", "backend-config", "plugin-dir", "lockfile"}
	// ignoredFlags ask for what the runner does anyway, or only change output that the runner does not print.
	ignoredFlags = []string{
		"no-color", "input=false", "input=0", "auto-approve", "compact-warnings", "concise", "json", "detailed-exitcode",
		"reconfigure", "lock=true", "refresh=true", "get=true", "backend=true", "upgrade=false",
	}
)

// parseFlag reads one flag from words, and returns the rest.
func (a *cliArgs) parseFlag(variable string, words []string) ([]string, error) {
	word, rest := strings.TrimLeft(words[0], "-"), words[1:]
	if word == words[0] {
		return nil, specFailure("%s holds an argument that is no flag. Remove it.", variable)
	}
	flag, value, hasValue := strings.Cut(word, "=")
	if !hasValue && len(rest) > 0 && slices.Contains(flagsWithValue, flag) {
		value, rest = rest[0], rest[1:]
	}
	switch flag {
	case "parallelism":
		var err error
		if a.parallelism, err = strconv.Atoi(value); err != nil || a.parallelism < 1 {
			return nil, specFailure("-parallelism in %s is no positive number. Correct it.", variable)
		}
	case "lock-timeout":
		a.lockTimeout = value
	case "var":
		name, text, _ := strings.Cut(value, "=")
		a.variables = append(a.variables, protocol.Value{Name: name, Text: text})
	case "var-file":
		a.varFiles = append(a.varFiles, value)
	case "backend-config":
		a.backend = append(a.backend, value)
	case "plugin-dir", "lockfile":
		a.init = append(a.init, "-"+flag+"="+value)
	default:
		if !slices.Contains(ignoredFlags, word) {
			return nil, specFailure("%s holds -%s, which could change what is planned or how the state is kept. Remove it; the flags that work are -%s.",
				variable, flag, strings.Join(flagsWithValue, ", -"))
		}
	}
	return rest, nil
}
