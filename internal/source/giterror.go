package source

import (
	"context"
	"errors"
	"regexp"
	"strings"
)

func advise(reason, format string) func(string) *Error {
	return func(repository string) *Error { return fail(reason, format, repository) }
}

// gitSymptoms turn what git, curl and ssh print into advice. The first match wins.
var gitSymptoms = []struct {
	text   *regexp.Regexp
	advice func(repository string) *Error
}{
	{regexp.MustCompile(`transport '.*' not allowed|Protocol "?\w+"? (not supported|is disabled|disabled)`),
		advise(InvalidSource, "a submodule or redirect of %s uses file://, ext::, git:// or a local path, which is not allowed; use HTTPS or SSH")},
	{regexp.MustCompile(`No space left|Disk quota`),
		advise(SourceUnavailable, "the disk is too small for %s; give the pod more ephemeral storage")},
	{regexp.MustCompile(`No user exists for uid`),
		advise(SourceUnavailable, "ssh cannot reach %s because the image has no account for the pod's user; run as the image's own user")},
	{regexp.MustCompile(`Host key verification failed`),
		advise(SourceAuthFailed, "the SSH host key of %s is not the one under known_hosts in the source's Secret; verify the server's key and put it there")},
	{regexp.MustCompile(`Permission denied \(`),
		advise(SourceAuthFailed, "%s refused the SSH key; give the public half of the Secret's identity read access, and check the URL's user")},
	{regexp.MustCompile(`could not read (Username|Password)|Authentication failed|returned error: 40[13]`),
		advise(SourceAuthFailed, "%s refused access; check the URL, and set secretRef to a Secret with a valid username and password, or bearerToken")},
	{regexp.MustCompile(`(?i)certificate required|bad certificate`),
		advise(SourceAuthFailed, "%s wants a client certificate; put a valid one under tls.crt and tls.key in the source's Secret")},
	{regexp.MustCompile(`(?i)certificate|CAfile`), untrusted},
	{regexp.MustCompile(`returned error: 30\d`),
		advise(SourceUnavailable, "%s redirects, and a bearerToken is not sent across redirects; use the final URL, which often ends in .git")},
	{regexp.MustCompile(`not our ref|unadvertised object|couldn't find remote ref|does not support shallow|did not contain|bad object`),
		advise(RefNotFound, "%s does not have the commit; check ref, and that the commit was pushed and not rewritten")},
	{regexp.MustCompile(`(?i)not found|not appear to be a git repo|not valid: |returned error: 404`),
		advise(SourceUnavailable, "no git repository is at %s; check the URL, and that the source's credentials may read it")},
	{regexp.MustCompile(`returned error: (429|5\d\d)`),
		advise(SourceUnavailable, "the server of %s is failing or limits requests; check it, or wait for the next try")},
	{regexp.MustCompile(`Could not resolve`), unresolved},
	{regexp.MustCompile(`(?i)timed out|too slow`), timedOut},
}

func (c *gitClient) explain(ctx context.Context, err error) *Error {
	var (
		known   *Error
		failure *gitFailure
	)
	switch {
	case errors.As(err, &known), errors.As(context.Cause(ctx), &known):
		return known
	case ctx.Err() != nil:
		return timedOut(c.String())
	case !errors.As(err, &failure):
		return fail(SourceUnavailable, "cannot run git: %v; use an image that has git and ssh", err)
	}
	if c.guard != nil {
		if err := c.guard.takeFailure(); err != nil {
			return networkError(c.String(), err)
		}
	}
	// Git quotes the URL, and a repository may well be called "certificates".
	text := strings.ReplaceAll(failure.stderr, strings.TrimRight(c.address, "/"), "")
	for _, symptom := range gitSymptoms {
		if symptom.text.MatchString(text) {
			return symptom.advice(c.String())
		}
	}
	return unreachable(c.String())
}

func hasReason(err error, reason string) bool {
	var e *Error
	return errors.As(err, &e) && e.Reason == reason
}
