package module

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Encrypts says whether the module has OpenTofu's encryption block.
func (m *Module) Encrypts() bool {
	return slices.ContainsFunc(m.folders[0].blocks, func(b block) bool {
		content, _, _ := b.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "encryption"}}})
		return b.Type == "terraform" && len(content.Blocks) > 0
	})
}

// WriteDecrypter writes a module to dir that has only m's encryption block, and the variables, locals and other files
// that the block may read. That module has no backend and needs no init, so OpenTofu can decrypt a terraform.tfstate
// that is put there.
func (m *Module) WriteDecrypter(dir string) error {
	entries, err := os.ReadDir(m.Dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := e.Name()
		if configName.MatchString(name) || strings.HasPrefix(name, DataDir) || strings.HasPrefix(name, "terraform.tfstate") {
			continue
		}
		if err := os.Symlink(filepath.Join(m.Dir, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	for _, file := range m.folders[0].files {
		if body, native := file.Body.(*hclsyntax.Body); native {
			if err := os.WriteFile(filepath.Join(dir, body.Range().Filename), encryptionOf(body, file.Bytes), 0o600); err != nil {
				return err
			}
		}
	}
	return nil
}

func encryptionOf(body *hclsyntax.Body, file []byte) []byte {
	var kept bytes.Buffer
	for _, b := range body.Blocks {
		if b.Type == "variable" || b.Type == "locals" {
			fmt.Fprintf(&kept, "%s\n", b.Range().SliceBytes(file))
		}
		for _, nested := range b.Body.Blocks {
			if b.Type == "terraform" && nested.Type == "encryption" {
				fmt.Fprintf(&kept, "terraform {\n%s\n}\n", nested.Range().SliceBytes(file))
			}
		}
	}
	return kept.Bytes()
}
