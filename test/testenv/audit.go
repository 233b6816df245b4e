package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr/funcr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// journal is a list of lines that is safe for concurrent use.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) containing(text string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.lines), func(line string) bool { return !strings.Contains(line, text) })
}

// logs holds what the managers and nodes of this process have logged.
var logs journal

var captureLogs = sync.OnceFunc(func() {
	logger := funcr.New(func(prefix, args string) { logs.add(prefix + " " + args) }, funcr.Options{LogTimestamp: true})
	log.SetLogger(logger)
	klog.SetLogger(logger)
})

// Log returns the lines of the managers' log that contain text, such as a namespace's name.
func (e *Env) Log(text string) []string { return logs.containing(text) }

// audit notes the managers' requests to the API server.
type audit struct {
	requests, refused journal
}

// Requests returns the managers' requests so far whose path is in a namespace, each as "METHOD path".
func (e *Env) Requests(namespace string) []string {
	return e.audit.requests.containing("/namespaces/" + namespace + "/")
}

// Writes is Requests without the reads.
func (e *Env) Writes(namespace string) []string {
	return slices.DeleteFunc(e.Requests(namespace), func(line string) bool { return strings.HasPrefix(line, http.MethodGet) })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// refusal tells a refusal by RBAC from one by a quota or a policy, in JSON and in protobuf.
var refusal = regexp.MustCompile(`cannot \w+ resource [ -~]+?(namespace|scope)`)

func (a *audit) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		a.requests.add(req.Method + " " + req.URL.Path)
		resp, err := next.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusForbidden {
			return resp, err
		}
		body, err := io.ReadAll(resp.Body)
		if err = errors.Join(err, resp.Body.Close()); err != nil {
			return nil, err
		}
		if text := refusal.Find(body); text != nil {
			a.refused.add(strings.ReplaceAll(string(text), `\`, ""))
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
		return resp, nil
	})
}

func (a *audit) refusals() []error {
	var errs []error
	for _, text := range slices.Compact(slices.Sorted(slices.Values(a.refused.containing("")))) {
		errs = append(errs, fmt.Errorf("the manager's roles lack a rule: it %s", text))
	}
	return errs
}

// explainedLines is how much of the managers' log a failed test shows.
const explainedLines = 12

func (e *Env) explain(namespace string) string {
	lines := e.Log(namespace)
	lines = lines[max(0, len(lines)-explainedLines):]
	for _, err := range e.audit.refusals() {
		lines = append(lines, err.Error())
	}
	return "manager:\n" + strings.Join(lines, "\n")
}
