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
	// arguments is a digest of them, and empty if one is unknown.
	arguments string
	// chart is the folder that the chart would be in, if it is local.
	chart string
	// samples holds the changing fields of the manifest, by path.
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
			// Left out or null, it is unknown only because the provider fills it in.
		default:
			return ""
		}
	}
	return d.digest("arguments", arguments)
}

// reportedDocuments returns the texts of a release in which secrets may stand unmarked.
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

// splitHelmAttribute walks a release's manifest or resources by Kubernetes object, whether or not they are marked
// sensitive. It reports false if that gave no leaves, as for any other attribute.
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

// canFollowDot says whether a key inside a Kubernetes object can follow a dot, as in data.ca.crt. It cannot where the
// same path could lead into a sibling.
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
