package install

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/hashicorp/go-version"
)

func (w *wantedEngine) fromImage(ctx context.Context) (Binary, bool) {
	path, err := exec.LookPath(w.command)
	if err != nil {
		return Binary{}, false
	}
	v, err := versionFromFile(path)
	if err != nil {
		v, err = askVersion(ctx, path)
	}
	if err != nil || !w.constraints.Check(v) {
		return Binary{}, false
	}
	return Binary{Path: path, Version: v.String()}, true
}

// versionFromFile reads the file that an image may have beside an engine, such as tofu.version. That saves each run one
// start of the engine. The file has the version and the binary's size in bytes. The size shows when a derived image has
// replaced only the binary. Go's build information cannot be used instead, since many builds have no real version in
// it.
func versionFromFile(path string) (*version.Version, error) {
	note, err := os.ReadFile(path + ".version")
	if err != nil {
		return nil, err
	}
	var (
		number string
		size   int64
	)
	if _, err := fmt.Sscan(string(note), &number, &size); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Size() != size {
		return nil, fmt.Errorf("%s.version describes another binary", path)
	}
	return version.NewVersion(number)
}

func askVersion(ctx context.Context, path string) (*version.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version", "-json")
	// The user's TF_CLI_ARGS or CLI configuration could fail the command.
	cmd.Env = []string{"CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + os.DevNull, "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	cmd.Dir = "/"
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var answer struct {
		Version string `json:"terraform_version"`
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return nil, err
	}
	return version.NewVersion(answer.Version)
}
