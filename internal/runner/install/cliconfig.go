package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/printer"
)

// CLIConfig composes the engine's CLI configuration from the file that the image
// or the user names in TF_CLI_CONFIG_FILE, the operator's text and the operator's
// provider mirror; each may be empty. It returns nil if the operator adds nothing,
// so that the environment can stay as it is. Errors are of type *Error.
//
// The file wins where both set a value. The engines allow one provider_installation
// block, so all methods are merged into one. The mirror takes the place of each
// direct method that does not list what it includes.
func CLIConfig(baseFile, operatorText, mirrorURL string) ([]byte, error) {
	if strings.TrimSpace(operatorText+mirrorURL) == "" {
		return nil, nil
	}
	baseText, err := os.ReadFile(baseFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, permanentError("cannot read TF_CLI_CONFIG_FILE: %v", err)
	}
	var c cliConfig
	if err := c.add("the operator's CLI configuration", operatorText); err != nil {
		return nil, err
	}
	if err := c.add("the CLI configuration "+baseFile, string(baseText)); err != nil {
		return nil, err
	}
	if err := c.addMirror(strings.TrimSpace(mirrorURL)); err != nil {
		return nil, err
	}
	return c.print()
}

// cliConfig is in HCL 1, which the engines still use for this file.
type cliConfig struct{ settings, methods []*ast.ObjectItem }

func isNamed(item *ast.ObjectItem, name string) bool {
	return strings.Trim(item.Keys[0].Token.Text, `"`) == name
}

// children returns the items of a block.
func children(item *ast.ObjectItem) []*ast.ObjectItem {
	if len(item.Keys) > 1 { // JSON's nested objects arrive flattened.
		return []*ast.ObjectItem{{Keys: item.Keys[1:], Val: item.Val}}
	}
	if block, ok := item.Val.(*ast.ObjectType); ok {
		return block.List.Items
	}
	return nil
}

func (c *cliConfig) add(what, text string) error {
	file, err := hcl1.Parse(cleanText(text))
	if err != nil {
		// The parser's own words may quote a token.
		var position *parser.PosError
		if errors.As(err, &position) {
			what += fmt.Sprintf(", at line %d,", position.Pos.Line)
		}
		return permanentError("%s does not parse; write it like a .terraformrc file", what)
	}
	items, ok := file.Node.(*ast.ObjectList)
	if !ok {
		return permanentError("%s holds no settings; write it like a .terraformrc file", what)
	}
	for _, item := range items.Items {
		if isNamed(item, "provider_installation") {
			c.methods = append(c.methods, children(item)...)
		} else {
			c.settings = append(c.settings, item)
		}
	}
	return nil
}

func (c *cliConfig) addMirror(mirrorURL string) error {
	if mirrorURL == "" {
		return nil
	}
	u, err := url.Parse(strings.TrimRight(mirrorURL, "/") + "/")
	if err != nil || u.Scheme != "https" || u.Host == "" {
		return permanentError("the provider mirror must be a URL that starts with https://, as the engines accept no other")
	}
	c.methods = slices.DeleteFunc(c.methods, func(method *ast.ObjectItem) bool {
		return isNamed(method, "direct") && !slices.ContainsFunc(children(method), func(i *ast.ObjectItem) bool { return isNamed(i, "include") })
	})
	return c.add("the provider mirror", fmt.Sprintf("provider_installation {\nnetwork_mirror {\nurl = %q\n}\n}", u))
}

func (c *cliConfig) print() ([]byte, error) {
	var out bytes.Buffer
	var errs []error
	write := func(items []*ast.ObjectItem, keep func(*ast.ObjectItem) bool) {
		for _, item := range items {
			if keep(item) {
				errs = append(errs, printer.Fprint(&out, item))
				out.WriteString("\n")
			}
		}
	}
	write(c.settings, func(*ast.ObjectItem) bool { return true })
	if len(c.methods) > 0 {
		out.WriteString("provider_installation {\n")
		// The engines want dev_overrides first.
		write(c.methods, func(i *ast.ObjectItem) bool { return isNamed(i, "dev_overrides") })
		write(c.methods, func(i *ast.ObjectItem) bool { return !isNamed(i, "dev_overrides") })
		out.WriteString("}\n")
	}
	if err := errors.Join(errs...); err != nil {
		return nil, permanentError("cannot write the CLI configuration: %v", err)
	}
	return out.Bytes(), nil
}
