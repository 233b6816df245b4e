package describe

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
)

// The attributes in which the Helm provider reports what a chart renders and was given.
const (
	manifest  = "manifest"
	resources = "resources"
	metadata  = "metadata"
)

var (
	reportedByHelm = []string{manifest, resources, metadata}
	computedByHelm = []string{manifest, resources, metadata, "id", "status"}
)

// release is what a probe needs to know of a helm_release.
type release struct {
	// arguments is a digest of the release's arguments. It is empty if one of them is unknown.
	arguments string
	// chart is the folder that the chart would be in, if it is local.
	chart string
	// samples has the fields of the manifest that change, by path.
	samples map[string]sample
}

// sample is a rendered value and its key.
type sample struct{ key, value string }

func (d *describer) describeReleases() map[string]release {
	releases := map[string]release{}
	for _, r := range d.releases {
		v := r.Change.values()
		described := release{arguments: d.argumentsDigest(r, v), samples: map[string]sample{}}
		if chart := text(member(v.after, "chart")); chart != "" && empty(member(v.after, "repository")) {
			described.chart = absolutePath(d.ModuleDir, chart)
		}
		w := leafWalker{describer: d}
		w.splitHelmAttribute(position{}.enter(plan.Step(manifest), manifest), v.member(manifest))
		for _, l := range w.leaves {
			described.samples[l.path] = sample{l.names[len(l.names)-1], strings.Trim(encode(l.after), `"`)}
		}
		releases[r.Address] = described
	}
	return releases
}

func absolutePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (d *describer) argumentsDigest(r *resourceChange, v versions) string {
	arguments := object{}
	for _, name := range v.keys() {
		argument := v.member(name)
		switch {
		case slices.Contains(computedByHelm, name):
		case !partlyMarked(argument.unknown):
			arguments[name] = argument.after
		case name == "version" && !d.configuration.readsObject(r.Address, name):
			// The module does not set it. It is only unknown because the provider will fill it in.
		default:
			return ""
		}
	}
	return d.digest("arguments", arguments)
}

// reportedDocuments returns the texts of a release that can contain secrets which are not marked as sensitive.
func reportedDocuments(release value) []string {
	details := member(release, metadata)
	if inList := element(details, 0); inList != nil { // Before version 3 of the provider.
		details = inList
	}
	var documents []string
	for _, v := range append(list{member(release, manifest), member(details, "values"), member(details, "notes")},
		children(member(release, resources))...) {
		if document := text(v); len(document) > len("null") {
			documents = append(documents, document)
		}
	}
	return documents
}

// splitHelmAttribute splits a release's manifest or resources into the fields of its Kubernetes objects, even if they
// are marked sensitive. It returns false for any other attribute, and if it found no leaves.
func (w *leafWalker) splitHelmAttribute(at position, v versions) bool {
	found := len(w.leaves)
	switch {
	case marked(v.unknown):
	case at.names[0] == manifest:
		w.splitManifest(at, parseJSONStrings(v))
	case at.names[0] == resources && bothAre[object](v):
		for _, key := range v.keys() {
			w.visitObject(at, w.safeKey(key), parseJSONStrings(v.member(key)))
		}
	}
	return len(w.leaves) > found
}

// parseJSONStrings reads values that are JSON objects in strings, and leaves others as they are.
func parseJSONStrings(v versions) versions {
	v.wasSensitive, v.sensitive = nil, nil
	return v.each(func(side value) value {
		if document := text(side); strings.HasPrefix(document, "{") {
			if o, ok := decode([]byte(document)).(object); ok {
				return o
			}
		}
		return side
	})
}

func (w *leafWalker) splitManifest(at position, v versions) {
	if !bothAre[object](v) {
		return
	}
	keys := v.keys()
	names, uses := map[string]string{}, map[string]int{}
	for _, key := range keys {
		names[key] = w.objectName(key, v.member(key))
		uses[names[key]]++
	}
	for _, key := range keys {
		at.rendered = names[key]
		label := at.rendered
		if uses[label] > 1 { // The provider's key adds the namespace and the API version.
			label += " (" + w.safeKey(key) + ")"
		}
		w.visitObject(at, label, v.member(key))
	}
}

func (w *leafWalker) objectName(key string, v versions) string {
	for _, side := range []value{v.after, v.before} {
		if kind := text(member(side, "kind")); kind != "" {
			return kind + "/" + w.safeKey(text(member(member(side, "metadata"), "name")))
		}
	}
	return w.safeKey(key)
}

func (w *leafWalker) visitObject(at position, label string, v versions) {
	at.path += "[" + strconv.Quote(label) + "]"
	at.root = len(at.path)
	w.visit(at, v)
}

var kubernetesKey = regexp.MustCompile(`^[\w./-]+$`)

// canFollowDot says whether a key inside a Kubernetes object can be written after a dot, as in data.ca.crt. It cannot
// if that path would also lead into another key, such as data.ca.
func canFollowDot(key string, parent versions) bool {
	for i, c := range key {
		if c == '.' {
			sibling := parent.member(key[:i])
			if len(children(sibling.before))+len(children(sibling.after)) > 0 {
				return false
			}
		}
	}
	return kubernetesKey.MatchString(key)
}
