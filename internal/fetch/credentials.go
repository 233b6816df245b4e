package fetch

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/driftsafe/driftsafe/internal/source"
)

// credentials are the keys of a source's Secret, without the stray line ends
// and byte-order marks that editors and shells add.
type credentials struct {
	username, password, bearerToken string
	ca, cert, key                   string
	identity, knownHosts            string
	dockerConfig, proxy             string
}

func credential(r source.Remote, keys ...string) string {
	for _, key := range keys {
		text := strings.TrimPrefix(string(r.Credentials[key]), "\ufeff")
		if text = strings.Trim(strings.ReplaceAll(text, "\r\n", "\n"), "\r\n"); text != "" {
			return text
		}
	}
	return ""
}

func credentialsOf(r source.Remote) credentials {
	return credentials{
		username:     credential(r, "username"),
		password:     credential(r, "password"),
		bearerToken:  strings.TrimSpace(credential(r, "bearerToken")),
		ca:           credential(r, "ca.crt", "caFile"),
		cert:         credential(r, "tls.crt", "certFile"),
		key:          credential(r, "tls.key", "keyFile"),
		identity:     credential(r, "identity"),
		knownHosts:   credential(r, "known_hosts"),
		dockerConfig: credential(r, ".dockerconfigjson"),
		proxy:        strings.TrimSpace(credential(r, "address")),
	}
}

// WebhookToken returns the secret that signs this source's push webhooks.
func WebhookToken(r source.Remote) string { return credential(r, "webhookToken") }

// Identity returns a hash of a Remote's repository and credentials. Remotes with the same Identity can share one call
// of List. The hash reveals neither the URL nor the credentials.
func Identity(r source.Remote) string {
	tag := ""
	if r.Kind == source.OCI {
		tag = r.Ref
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %q", r.Kind, r.URL, tag, r.Insecure, credentialsOf(r)))
	return hex.EncodeToString(sum[:])
}

// validate refuses values with a line break, which could add an HTTP header or a line of git configuration. It also
// checks the proxy's URL.
func (c credentials) validate() error {
	for _, field := range [][2]string{{"username", c.username}, {"password", c.password}, {"bearerToken", c.bearerToken}} {
		if strings.ContainsAny(field[1], "\r\n\x00") {
			return invalidSource("the source's %s has more than one line; put only the value itself in the Secret", field[0])
		}
	}
	_, err := c.proxyURL()
	return err
}

// proxyURL returns the proxy that the Secret names, or nil.
func (c credentials) proxyURL() (*url.URL, error) {
	if c.proxy == "" {
		return nil, nil
	}
	u, err := url.Parse(c.proxy)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, invalidSource("the key address of the source's Secret is no proxy URL; write it as http://[user:password@]host:port")
	}
	return u, nil
}

func (c credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.ca != "" {
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, sourceError(source.SourceUnavailable, "cannot read the image's CA certificates: %v", err)
		}
		if !pool.AppendCertsFromPEM([]byte(c.ca)) {
			return nil, invalidSource("the key ca.crt of the source's Secret holds no certificate; it must be PEM, encoded in base64 only once")
		}
		config.RootCAs = pool
	}
	if c.cert != "" || c.key != "" {
		pair, err := tls.X509KeyPair([]byte(c.cert), []byte(c.key))
		if err != nil {
			return nil, invalidSource("the keys tls.crt and tls.key of the source's Secret must be a PEM certificate and its private key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// sshKey returns the identity without its passphrase, as ssh must not prompt.
func (c credentials) sshKey() (string, error) {
	text := []byte(c.identity + "\n")
	key, err := ssh.ParseRawPrivateKey(text)
	var locked *ssh.PassphraseMissingError
	if errors.As(err, &locked) {
		key, err = ssh.ParseRawPrivateKeyWithPassphrase(text, []byte(c.password))
		if err != nil {
			return "", invalidSource("the SSH key in the source's Secret is encrypted; put its right passphrase under the key password")
		}
	}
	var block *pem.Block
	if err == nil {
		block, err = ssh.MarshalPrivateKey(key, "")
	}
	if err != nil {
		return "", invalidSource("the key identity of the source's Secret is no SSH private key; use the private half, in OpenSSH or PEM format")
	}
	return string(pem.EncodeToMemory(block)), nil
}

// tokenLength is the length from which the user in a URL is taken to be a token, and is masked.
const tokenLength = 20

// Secrets returns the values to mask in logs of work on this Remote.
func Secrets(r source.Remote) []string {
	c := credentialsOf(r)
	values := []string{c.bearerToken, c.key, c.identity, c.dockerConfig, WebhookToken(r)}
	login := func(user, password string) {
		if password != "" {
			values = append(values, password, url.QueryEscape(password), base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
		} else if len(user) >= tokenLength {
			values = append(values, user)
		}
	}
	login(c.username, c.password)
	for _, raw := range []string{strings.TrimSpace(r.URL), c.proxy} {
		if u, err := url.Parse(raw); err == nil && u.User != nil {
			password, _ := u.User.Password()
			login(u.User.Username(), password)
			_, asWritten, _ := strings.Cut(raw[len(u.Scheme)+1:strings.LastIndex(raw, "@")], ":")
			values = append(values, asWritten)
		}
	}
	logins, _ := c.registryLogins() // A file that does not parse is masked whole.
	for _, l := range logins {
		login(l.Username, l.Password)
		values = append(values, l.IdentityToken, l.RegistryToken)
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(v string) bool { return v == "" })
}
