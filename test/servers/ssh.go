package servers

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// sshServer runs git upload-pack for one client key.
type sshServer struct {
	git        *Git
	address    string
	config     *ssh.ServerConfig
	identity   []byte
	knownHosts string
}

// SSHCredentials returns the data of a Secret that gives access over SSH.
func (g *Git) SSHCredentials() map[string][]byte {
	return map[string][]byte{"identity": g.ssh.identity, "known_hosts": []byte(g.ssh.knownHosts)}
}

func startSSH(g *Git) *sshServer {
	newKey := func() (ed25519.PrivateKey, ssh.Signer) {
		_, key, err := ed25519.GenerateKey(nil)
		check(g.tb, err)
		signer, err := ssh.NewSignerFromKey(key)
		check(g.tb, err)
		return key, signer
	}
	_, hostKey := newKey()
	clientKey, client := newKey()
	identity, err := ssh.MarshalPrivateKey(clientKey, "")
	check(g.tb, err)
	host, _, err := net.SplitHostPort(g.Host)
	check(g.tb, err)
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	check(g.tb, err)
	g.tb.Cleanup(func() { _ = listener.Close() })

	s := &sshServer{git: g, address: listener.Addr().String(), identity: pem.EncodeToMemory(identity)}
	s.knownHosts = knownhosts.Line([]string{s.address}, hostKey.PublicKey()) + "\n"
	s.config = &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), client.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	s.config.AddHostKey(hostKey)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s
}

// serve drops errors: the client sees each as a broken connection.
func (s *sshServer) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	_, channels, requests, err := ssh.NewServerConn(conn, s.config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if channel, requests, err := offered.Accept(); err == nil {
			s.session(channel, requests)
			_ = channel.Close()
		}
	}
}

func (s *sshServer) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	env := gitEnv()
	for req := range requests {
		var variable struct{ Name, Value string }
		var run struct{ Command string }
		_ = req.Reply(true, nil)
		switch {
		case req.Type == "env" && ssh.Unmarshal(req.Payload, &variable) == nil:
			if variable.Name == "GIT_PROTOCOL" && !s.git.options.oldGit {
				env = append(env, "GIT_PROTOCOL="+variable.Value)
			}
		case req.Type == "exec" && ssh.Unmarshal(req.Payload, &run) == nil:
			var exit struct{ Status uint32 }
			if s.uploadPack(channel, run.Command, env) != nil {
				exit.Status = 1
			}
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
			return
		}
	}
}

func (s *sshServer) uploadPack(channel ssh.Channel, command string, env []string) error {
	path := filepath.Join("/", strings.Trim(strings.TrimPrefix(command, "git-upload-pack "), "'"))
	s.git.record("SSH " + path)
	cmd := exec.Command("git", "upload-pack", filepath.Join(s.git.root, path))
	cmd.Env, cmd.Stdout, cmd.Stderr = env, channel, channel.Stderr()
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	return cmd.Run()
}
