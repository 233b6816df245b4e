package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/driftsafe/driftsafe/internal/source"
)

// maxGitOutput bounds a listing of refs or of a tree.
const maxGitOutput = 64 << 20

// gitClient runs git against one remote.
type gitClient struct {
	*gitRemote
	privateDir string
	env        []string
	// guard is set if git's HTTP connections are checked.
	guard *guardProxy
}

// newGitClient prepares a client that keeps its files under tmpDir until close. If guarded is true, as it is in the
// manager, the client cannot connect to a forbidden address.
func newGitClient(ctx context.Context, r source.Remote, tmpDir string, guarded bool) (*gitClient, error) {
	g, err := parseGit(r)
	if err != nil {
		return nil, err
	}
	c := &gitClient{gitRemote: g}
	c.privateDir, err = os.MkdirTemp(tmpDir, "git-")
	if err != nil {
		return nil, diskError(err)
	}
	if err := c.prepare(ctx, guarded); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *gitClient) prepare(ctx context.Context, guarded bool) error {
	files, err := c.configure(c.privateDir)
	if err != nil {
		return err
	}
	if c.creds.identity == "" {
		// Submodules often have SSH URLs even when their parent uses HTTPS. Without an SSH key, fetch them as the parent is fetched.
		files.set("url", c.origin()+"/", "insteadOf", "git@"+c.parsed.Hostname()+":")
		files.set("url", c.origin()+"/", "insteadOf", "ssh://git@"+c.parsed.Hostname()+"/")
	}
	switch {
	case !guarded:
		c.env = inheritEnv("http_proxy", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")
		if proxy := os.Getenv("HTTP_PROXY"); proxy != "" && os.Getenv("http_proxy") == "" {
			c.env = append(c.env, "http_proxy="+proxy) // Git reads this one only in lower case.
		}
	case c.overSSH():
		if err := c.pinSSHAddress(ctx, files); err != nil {
			return err
		}
	default:
		c.guard, err = startGuardProxy(c.creds)
		if err != nil {
			return err
		}
		files.set("http", c.origin(), "proxy", c.guard.url)
		c.env = []string{"all_proxy=" + c.guard.url}
	}
	env, err := files.write()
	c.env = append(append(c.env, env...), "HOME="+c.privateDir)
	return err
}

// pinSSHAddress makes ssh connect to an address that was checked, while it
// still looks up the host's key by name.
func (c *gitClient) pinSSHAddress(ctx context.Context, files gitFiles) error {
	addr, err := resolveChecked(ctx, c.parsed.Hostname())
	if err != nil {
		return networkError(c.String(), err)
	}
	alias := strings.ToLower(c.parsed.Hostname())
	if port := c.parsed.Port(); port != "" && port != "22" {
		alias = "[" + alias + "]:" + port
	}
	files.content[sshConfigFile] += fmt.Sprintf("\tHostName %s\n\tHostKeyAlias %s\n", addr, alias)
	return nil
}

func (c *gitClient) close() {
	if c.guard != nil {
		c.guard.close()
	}
	_ = os.RemoveAll(c.privateDir) // Anything that is left is removed with the pod.
}

// run runs git in dir. Its error is always a *source.Error.
func (c *gitClient) run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	out, err := runGit(ctx, dir, c.env, args...)
	if err != nil {
		return nil, c.explainFailure(ctx, err)
	}
	return out, nil
}

func inheritEnv(names ...string) []string {
	var env []string
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

var gitSettings = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsync=none", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	"-c", "fetch.unpackLimit=1", "-c", "checkout.workers=4", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120",
	"-c", "safe.directory=*", // A volume's root belongs to root, not to the pod's user.
}

// gitFailure says that git exited with an error. Its stderr may quote the server, so it is matched against patterns
// and never shown.
type gitFailure struct{ stderr string }

func (*gitFailure) Error() string { return "git failed" }

func runGit(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", append(gitSettings[:len(gitSettings):len(gitSettings)], args...)...)
	cmd.Dir = dir
	cmd.Env = append(inheritEnv("PATH", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"), env...)
	cmd.Env = append(cmd.Env, "LC_ALL=C", "GIT_ALLOW_PROTOCOL=http:https:ssh")
	stdout, stderr := &cappedBuffer{limit: maxGitOutput}, &cappedBuffer{limit: 1 << 20}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// Git's helpers and ssh must end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 2 * time.Second

	err := cmd.Run()
	var exit *exec.ExitError
	switch {
	case stdout.full:
		return nil, invalidSource("the repository's list of refs or files is over the limit of %d MiB; use a smaller repository", maxGitOutput>>20)
	case errors.As(err, &exit):
		return nil, &gitFailure{stderr: stderr.buf.String()}
	}
	return stdout.buf.Bytes(), err
}

// cappedBuffer is a buffer with a size limit. A write past the limit fails, which ends the process that writes.
type cappedBuffer struct {
	buf   bytes.Buffer
	limit int
	full  bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.buf.Len()+len(p) > b.limit {
		b.full = true
		return 0, bytes.ErrTooLarge
	}
	return b.buf.Write(p)
}
