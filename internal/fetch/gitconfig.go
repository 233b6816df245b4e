package fetch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/driftsafe/driftsafe/internal/source"
)

// GitEnv returns environment variables that give git the Remote's credentials,
// for the Remote's host alone. The credentials themselves are written to
// privateDir. The user's own git and ssh settings stay in force for other
// hosts. It returns nothing for other kinds than Git.
func GitEnv(r source.Remote, privateDir string) ([]string, error) {
	if r.Kind != source.Git {
		return nil, nil
	}
	g, err := parseGit(r)
	if err != nil {
		return nil, err
	}
	files, err := g.configure(privateDir)
	if err != nil {
		return nil, err
	}
	inherited := cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(os.Getenv("HOME"), ".gitconfig"))
	if inherited != files.path(gitConfigFile) {
		files.content[gitConfigFile] = "[include]\n\tpath = " + gitQuote(inherited) + "\n" + files.content[gitConfigFile]
	}
	if g.creds.identity != "" {
		files.content[sshConfigFile] += "Host *\n\tInclude ~/.ssh/config /etc/ssh/ssh_config\n"
	}
	var env []string
	if bundle := os.Getenv("GIT_SSL_CAINFO"); bundle != "" && g.creds.ca != "" {
		// This variable overrides git's settings, so the source's CA must be added to a copy of its file.
		trusted, err := os.ReadFile(bundle)
		if err != nil {
			return nil, invalidSource("cannot read GIT_SSL_CAINFO: %v", err)
		}
		env = []string{"GIT_SSL_CAINFO=" + files.add("bundle.crt", string(trusted)+"\n"+g.creds.ca)}
	}
	written, err := files.write()
	return append(env, written...), err
}

const (
	gitConfigFile = "gitconfig"
	sshConfigFile = "ssh_config"
)

// gitFiles are the private files from which git and ssh read credentials.
type gitFiles struct {
	dir     string
	content map[string]string
}

func (f gitFiles) path(name string) string { return filepath.Join(f.dir, name) }

// add adds a file and returns its path.
func (f gitFiles) add(name, text string) string {
	f.content[name] = text + "\n"
	return f.path(name)
}

// set adds a git setting that applies to URLs under scope.
func (f gitFiles) set(section, scope, key, value string) {
	f.content[gitConfigFile] += fmt.Sprintf("[%s %s]\n\t%s = %s\n", section, gitQuote(scope), key, gitQuote(value))
}

// write stores the files and returns the environment that names them.
func (f gitFiles) write() ([]string, error) {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return nil, diskError(err)
	}
	for name, text := range f.content {
		if err := os.WriteFile(f.path(name), []byte(text), 0o600); err != nil {
			return nil, diskError(err)
		}
	}
	env := []string{"GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_GLOBAL=" + f.path(gitConfigFile)}
	if f.content[sshConfigFile] != "" {
		env = append(env, "GIT_SSH_COMMAND=ssh -F "+shellescape.Quote(f.path(sshConfigFile)))
	}
	return env, nil
}

func (g *gitRemote) configure(dir string) (gitFiles, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return gitFiles{}, diskError(err)
	}
	files := gitFiles{dir: dir, content: map[string]string{gitConfigFile: ""}}
	if !g.overSSH() {
		if err := g.configureHTTP(files); err != nil {
			return gitFiles{}, err
		}
	}
	if g.creds.identity != "" {
		key, err := g.creds.sshKey()
		if err != nil {
			return gitFiles{}, err
		}
		files.add(sshConfigFile, fmt.Sprintf(sshConfig, g.parsed.Hostname(), strings.ToLower(g.parsed.Hostname()),
			files.add("identity", key), files.add("known_hosts", g.creds.knownHosts)))
	}
	return files, nil
}

const sshConfig = `Host %s %s
	IdentityFile %q
	IdentitiesOnly yes
	UserKnownHostsFile %q
	GlobalKnownHostsFile /dev/null
	StrictHostKeyChecking yes
	UpdateHostKeys no
Host *
	BatchMode yes
	ConnectTimeout 15
	ServerAliveInterval 15`

func (g *gitRemote) configureHTTP(files gitFiles) error {
	c, scope := g.creds, g.origin()
	if _, err := c.tlsConfig(); err != nil {
		return err
	}
	switch {
	case c.bearerToken != "":
		files.set("http", scope, "extraHeader", "Authorization: Bearer "+c.bearerToken)
		// After a redirect git would send the header to the new host too.
		files.set("http", scope, "followRedirects", "false")
	case c.username != "" || c.password != "":
		login := files.add("login", "username="+cmp.Or(c.username, "git")+"\npassword="+c.password)
		files.set("credential", scope, "helper", "") // Keeps other helpers from storing it.
		files.set("credential", scope, "helper", `!f() { test "$1" != get || cat `+shellescape.Quote(login)+`; }; f`)
	}
	if c.ca != "" {
		files.set("http", scope, "sslCAInfo", files.add("ca.crt", c.ca))
	}
	if c.cert != "" {
		files.set("http", scope, "sslCert", files.add("tls.crt", c.cert))
		files.set("http", scope, "sslKey", files.add("tls.key", c.key))
	}
	if c.proxy != "" {
		files.set("http", scope, "proxy", c.proxy)
	}
	return nil
}

var gitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func gitQuote(s string) string { return `"` + gitEscapes.Replace(s) + `"` }
