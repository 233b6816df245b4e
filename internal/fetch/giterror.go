package fetch

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/driftsafe/driftsafe/internal/source"
)

func errorWithAdvice(reason, format string) func(string) *source.Error {
	return func(repository string) *source.Error { return sourceError(reason, format, repository) }
}

// gitErrorPatterns turn what git, curl and ssh print into advice. The first match wins.
var gitErrorPatterns = []struct {
	text   *regexp.Regexp
	advice func(repository string) *source.Error
}{
	{regexp.MustCompile(`transport '.*' not allowed|Protocol "?\w+"? (not supported|is disabled|disabled)`),
		errorWithAdvice(source.InvalidSource, "a submodule or redirect of %s uses file://, ext::, git:// or a local path, which is not allowed; use HTTPS or SSH")},
	{regexp.MustCompile(`No space left|Disk quota`),
		errorWithAdvice(source.SourceUnavailable, "the disk is too small for %s; give the pod more ephemeral storage")},
	{regexp.MustCompile(`No user exists for uid`),
		errorWithAdvice(source.SourceUnavailable, "ssh cannot reach %s because the image has no account for the pod's user; run as the image's own user")},
	{regexp.MustCompile(`Host key verification failed`),
		errorWithAdvice(source.SourceAuthFailed, "the SSH host key of %s is not the one under known_hosts in the source's Secret; verify the server's key and put it there")},
	{regexp.MustCompile(`Permission denied \(`),
		errorWithAdvice(source.SourceAuthFailed, "%s refused the SSH key; give the public half of the Secret's identity read access, and check the URL's user")},
	{regexp.MustCompile(`could not read (Username|Password)|Authentication failed|returned error: 40[13]`),
		errorWithAdvice(source.SourceAuthFailed, "%s refused access; check the URL, and set secretRef to a Secret with a valid username and password, or bearerToken")},
	{regexp.MustCompile(`(?i)certificate required|bad certificate`),
		errorWithAdvice(source.SourceAuthFailed, "%s wants a client certificate; put a valid one under tls.crt and tls.key in the source's Secret")},
	{regexp.MustCompile(`(?i)certificate|CAfile`), untrustedCertificateError},
	{regexp.MustCompile(`returned error: 30\d`),
		errorWithAdvice(source.SourceUnavailable, "%s redirects, and a bearerToken is not sent across redirects; use the final URL, which often ends in .git")},
	{regexp.MustCompile(`not our ref|unadvertised object|couldn't find remote ref|does not support shallow|did not contain|bad object`),
		errorWithAdvice(source.RefNotFound, "%s does not have the commit; check ref, and that the commit was pushed and not rewritten")},
	{regexp.MustCompile(`(?i)not found|not appear to be a git repo|not valid: |returned error: 404`),
		errorWithAdvice(source.SourceUnavailable, "no git repository is at %s; check the URL, and that the source's credentials may read it")},
	{regexp.MustCompile(`returned error: (429|5\d\d)`),
		errorWithAdvice(source.SourceUnavailable, "the server of %s is failing or limits requests; check it, or wait for the next try")},
	{regexp.MustCompile(`Could not resolve`), unresolvedHostError},
	{regexp.MustCompile(`(?i)timed out|too slow`), timeoutError},
}

func (c *gitClient) explainFailure(ctx context.Context, err error) *source.Error {
	var (
		known   *source.Error
		failure *gitFailure
	)
	switch {
	case errors.As(err, &known), errors.As(context.Cause(ctx), &known):
		return known
	case ctx.Err() != nil:
		return timeoutError(c.String())
	case !errors.As(err, &failure):
		return sourceError(source.SourceUnavailable, "cannot run git: %v; use an image that has git and ssh", err)
	}
	if c.guard != nil {
		if err := c.guard.takeFailure(); err != nil {
			return networkError(c.String(), err)
		}
	}
	// Git quotes the URL, and a repository may well be called "certificates".
	text := strings.ReplaceAll(failure.stderr, strings.TrimRight(c.address, "/"), "")
	for _, pattern := range gitErrorPatterns {
		if pattern.text.MatchString(text) {
			return pattern.advice(c.String())
		}
	}
	return unreachableError(c.String())
}

func hasReason(err error, reason string) bool {
	var e *source.Error
	return errors.As(err, &e) && e.Reason == reason
}
