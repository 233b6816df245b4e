package fetch

import (
	"context"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/driftsafe/driftsafe/internal/source"
)

// Listing is what a remote offered at one moment: all refs of a git repository,
// or one tag of an OCI repository.
type Listing struct {
	repository string
	// commits maps full ref names to commits. For an annotated tag, that is the commit that the tag points at.
	commits map[string]string
	// head is the default branch, if the server names it.
	head string
	tag  *source.Revision
}

// Pinned returns the revision of a Remote that names a commit or a digest, and
// so needs no Listing.
func Pinned(r source.Remote) (source.Revision, bool) {
	switch r.Kind {
	case source.Git:
		if ref := strings.ToLower(strings.TrimSpace(r.Ref)); commitID.MatchString(ref) {
			return source.Revision{Name: objectFormat(ref) + ":" + ref, Pin: ref}, true
		}
	case source.OCI:
		ref, _ := parseOCI(r) // An invalid Remote is not pinned.
		if digest, ok := ref.(name.Digest); ok {
			return source.Revision{Name: digest.DigestStr(), Pin: digest.DigestStr()}, true
		}
	}
	return source.Revision{}, false
}

func objectFormat(commit string) string {
	if len(commit) == 64 {
		return "sha256"
	}
	return "sha1"
}

// List asks a git or OCI remote what it has. Temporary files go under tmpDir,
// or the system's folder if that is empty.
func List(ctx context.Context, r source.Remote, tmpDir string) (*Listing, error) {
	switch r.Kind {
	case source.OCI:
		rev, err := resolveOCI(ctx, r)
		if err != nil {
			return nil, err
		}
		return &Listing{tag: &rev}, nil
	case source.Git:
		c, err := newGitClient(ctx, r, tmpDir, true)
		if err != nil {
			return nil, err
		}
		defer c.close()
		// Without --git-dir, git would look for a repository in the parent folders, and use that one's settings.
		out, err := c.run(ctx, c.privateDir, "--git-dir=.", "ls-remote", "--symref", "--", c.address)
		if err != nil {
			return nil, err
		}
		return parseListing(r.String(), string(out)), nil
	default:
		return nil, invalidSource("a source of kind %q has no refs to resolve; use Git or OCI", r.Kind)
	}
}

// maxHeadName limits the name of the default branch. It is the only text from the server that appears in status.
const maxHeadName = 255

func parseListing(repository, text string) *Listing {
	l := &Listing{repository: repository, commits: map[string]string{}, head: "HEAD"}
	for line := range strings.Lines(text) {
		value, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if branch, ok := strings.CutPrefix(value, "ref: refs/heads/"); ok && ref == "HEAD" {
			if len(branch) <= maxHeadName && !badRef.MatchString(branch) {
				l.head = branch
			}
		} else if commitID.MatchString(value) {
			// An annotated tag has a second line, ending in ^{}, with its commit. That line replaces the first.
			l.commits[strings.TrimSuffix(ref, "^{}")] = value
		}
	}
	return l
}

var shortCommit = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)

// Revision looks up a Remote's Ref. A branch wins over a tag of the same name,
// so that pushing a tag cannot get around a branch's protection.
func (l *Listing) Revision(ref string) (source.Revision, error) {
	if l.tag != nil {
		return *l.tag, nil
	}
	ref = strings.TrimSpace(ref)
	label, candidates := ref, []string{"refs/heads/" + ref, "refs/tags/" + ref}
	switch {
	case ref == "" || ref == "HEAD":
		label, candidates = l.head, []string{"HEAD"}
	case strings.HasPrefix(ref, "refs/"):
		candidates = []string{ref}
	}
	for _, candidate := range candidates {
		if commit, ok := l.commits[candidate]; ok {
			return source.Revision{Name: label + "@" + objectFormat(commit) + ":" + commit, Pin: commit}, nil
		}
	}
	switch {
	case candidates[0] == "HEAD":
		return source.Revision{}, sourceError(source.RefNotFound, "%s has no default branch; push a commit, or set ref", l.repository)
	case shortCommit.MatchString(ref):
		return source.Revision{}, sourceError(source.RefNotFound, "%s has no branch or tag %q; to name a commit, write its full id", l.repository, ref)
	default:
		return source.Revision{}, sourceError(source.RefNotFound, "%s has no branch or tag %q; push it, or correct ref", l.repository, ref)
	}
}
