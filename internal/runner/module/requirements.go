package module

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var (
	exactVersion = regexp.MustCompile(`^=?\s*v?\d+\.\d+\.\d+\S*$`)
	exactCommit  = regexp.MustCompile(`[?&]ref=[0-9a-f]{40}`)
	reference    = regexp.MustCompile(`\b(var|local)\.`)
)

// Requirements lists what init reads of the modules' code: settings, module calls and the names of providers. It
// returns false if the same list can give another result, as for a module that follows a branch.
func (m *Module) Requirements() ([]string, bool) {
	var parts []string
	for _, f := range m.folders {
		dir := m.relative(f.dir)
		for _, c := range f.calls() {
			if c.computed || !c.local() && !exactVersion.MatchString(c.version) && !exactCommit.MatchString(c.source) {
				return nil, false
			}
			parts = append(parts, fmt.Sprintf("%s module %s %s %s", dir, c.name, c.source, c.version))
		}
		for _, file := range f.files {
			body, native := file.Body.(*hclsyntax.Body)
			if !native {
				parts = append(parts, dir+" "+string(file.Bytes))
				continue
			}
			for _, b := range body.Blocks {
				needs := requirement(b, file.Bytes)
				if b.Type == "terraform" && reference.MatchString(needs) {
					return nil, false
				}
				if needs != "" {
					parts = append(parts, dir+" "+needs)
				}
			}
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts), true
}

// requirement returns the part of a block that matters to init.
func requirement(b *hclsyntax.Block, file []byte) string {
	attribute := func(name string) string {
		if attr := b.Body.Attributes[name]; attr != nil {
			return string(attr.Range().SliceBytes(file))
		}
		return ""
	}
	switch b.Type {
	case "variable", "output", "locals", "moved", "module":
		return ""
	case "provider":
		return fmt.Sprint(b.Labels, attribute("version"))
	case "resource", "data", "ephemeral":
		provider, _, _ := strings.Cut(strings.Join(b.Labels, "_"), "_")
		return provider + " " + attribute("provider")
	}
	return string(b.Range().SliceBytes(file))
}
