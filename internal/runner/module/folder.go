package module

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// folder is one module's configuration files, with override files last.
type folder struct {
	dir    string
	files  []*hcl.File
	blocks []block
}

// block is a top-level block, with the text of its file.
type block struct {
	*hcl.Block

	file []byte
}

var topLevel = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "terraform"},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "module", LabelNames: []string{"name"}},
}}

func (m *Module) readFolder(dir string) (*folder, error) {
	names, err := configFiles(dir, m.tofu)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir}
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		shown, err := filepath.Rel(m.Dir, filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if err := refuseJSONWithBOM(shown, data); err != nil {
			return nil, err
		}
		file, err := parse(shown, data)
		if err != nil {
			return nil, err
		}
		content, _, diags := file.Body.PartialContent(topLevel)
		if err := syntaxError(diags); err != nil {
			return nil, err
		}
		f.files = append(f.files, file)
		for _, b := range content.Blocks {
			f.blocks = append(f.blocks, block{b, file.Bytes})
		}
	}
	return f, nil
}

var configName = regexp.MustCompile(`^([^.].*)\.(tf|tofu)(\.json)?$`)

// configFiles lists the files that the engine loads from dir, in its order. Terraform never reads a .tofu file.
// OpenTofu reads x.tofu in place of x.tf, and x.tofu.json in place of x.tf.json.
func configFiles(dir string, tofu bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var primary, overrides []string
	for _, e := range entries {
		match := configName.FindStringSubmatch(e.Name())
		if match == nil || e.IsDir() {
			continue
		}
		stem, forTofu := match[1], match[2] == "tofu"
		shadow := func(other os.DirEntry) bool { return other.Name() == stem+".tofu"+match[3] && !other.IsDir() }
		switch {
		case forTofu && !tofu, !forTofu && tofu && slices.ContainsFunc(entries, shadow):
		case stem == "override" || strings.HasSuffix(stem, "_override"):
			overrides = append(overrides, e.Name())
		default:
			primary = append(primary, e.Name())
		}
	}
	return append(primary, overrides...), nil
}

// normalizeText removes a byte-order mark and the carriage returns of CRLF.
func normalizeText(data []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
}

// refuseJSONWithBOM refuses a JSON file that starts with a byte-order mark. The engine would refuse it too, but without
// saying why.
func refuseJSONWithBOM(name string, data []byte) error {
	if strings.HasSuffix(name, ".json") && bytes.HasPrefix(data, []byte("\ufeff")) {
		return specErrorf("%s starts with a byte-order mark, which the engine does not accept in JSON. Save it as UTF-8 without one.", name)
	}
	return nil
}

// parse reads HCL's JSON syntax if the name ends in .json, and otherwise its native syntax. It adds a newline, since an
// inline file from YAML may end in a heredoc without one.
func parse(name string, data []byte) (*hcl.File, error) {
	if !utf8.Valid(data) {
		return nil, &SyntaxError{Place: name + ":1", Summary: "The file is not saved as UTF-8"}
	}
	if strings.HasSuffix(name, ".json") {
		file, diags := hcljson.Parse(normalizeText(data), name)
		return file, syntaxError(diags)
	}
	file, diags := hclsyntax.ParseConfig(append(normalizeText(data), '\n'), name, hcl.InitialPos)
	return file, syntaxError(diags)
}
