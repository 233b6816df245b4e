package module

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/driftsafe/driftsafe/internal/protocol"
)

// Variable is a variable that a root module declares.
type Variable struct {
	Sensitive, Ephemeral bool
	// Const says that Terraform needs the value to load the configuration.
	Const bool

	// typeName is the keyword of a simple type, "complex" for another, or empty for none.
	typeName     string
	defaultValue json.RawMessage
}

func (m *Module) addVariable(b *hcl.Block) {
	v := m.Variables[b.Labels[0]] // An override file changes only what it names.
	attrs := attributes(b.Body, "type", "default", "sensitive", "ephemeral", "const")
	if attr := attrs["type"]; attr != nil {
		if v.typeName = hcl.ExprAsKeyword(attr.Expr); v.typeName == "" {
			v.typeName = "complex"
		}
	}
	if value, ok := constant(attrs["default"]); ok {
		v.defaultValue, _ = toJSON(value) // A default that JSON cannot express is no secret and no path.
	}
	for name, flag := range map[string]*bool{"sensitive": &v.Sensitive, "ephemeral": &v.Ephemeral, "const": &v.Const} {
		if value, ok := constant(attrs[name]); ok {
			value, err := convert.Convert(value, cty.Bool)
			*flag = err == nil && value.True()
		}
	}
	m.Variables[b.Labels[0]] = v
}

// Inputs is the values that a run gives to a module's variables.
type Inputs struct {
	// Secrets has each value to mask, including values that were overridden.
	Secrets []json.RawMessage
	// Notes has remarks for the log. They name variables and contain no value.
	Notes []string

	module  *Module
	environ []string
	values  map[string]json.RawMessage
	secret  map[string]bool
	// implicit has the values that the engine finds by itself: defaults, TF_VAR_* and the var files that it always reads.
	implicit map[string]json.RawMessage
	// namesParentFolder says that some value may be a path to a parent folder.
	namesParentFolder bool
}

// Inputs collects the variables' values. Later var files win over earlier ones, and values win over all files. The
// files are relative to the module. Values that the engine finds by itself, in environ and in the module's folder, are
// masked but not passed to it again.
func (m *Module) Inputs(environ, varFiles []string, values []protocol.Value) (*Inputs, error) {
	in := &Inputs{module: m, environ: environ, values: map[string]json.RawMessage{}, secret: map[string]bool{}}
	if err := in.setImplicit(environ); err != nil {
		return nil, err
	}
	in.implicit, in.values = in.values, map[string]json.RawMessage{}
	for _, name := range varFiles {
		if err := in.setPath(name); err != nil {
			return nil, err
		}
	}
	return in.With(values)
}

func (in *Inputs) setImplicit(environ []string) error {
	for name, v := range in.module.Variables {
		if v.defaultValue != nil {
			in.set(name, v.defaultValue, false)
		}
	}
	for _, entry := range environ {
		if rest, ok := strings.CutPrefix(entry, "TF_VAR_"); ok {
			name, value, _ := strings.Cut(rest, "=")
			// An invalid value may be overridden by a valid one, so leave it to the engine to refuse it.
			_ = in.setText(protocol.Value{Name: name, Text: value})
		}
	}
	entries, err := os.ReadDir(in.module.Dir)
	if err != nil {
		return err
	}
	// The engine reads terraform.tfvars first, and then the other files by name.
	isAuto := func(e os.DirEntry) int { return strings.Count(e.Name(), ".auto.tfvars") }
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return isAuto(a) - isAuto(b) })
	for _, e := range entries {
		if name := strings.TrimSuffix(e.Name(), ".json"); name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars") {
			data, err := in.module.readFile(e.Name())
			if err != nil {
				return err
			}
			if err := cmp.Or(refuseJSONWithBOM(e.Name(), data), in.setFile(e.Name(), data, false)); err != nil {
				return err
			}
		}
	}
	return nil
}

// IsVarFile says whether a Secret's or ConfigMap's key with that name contains a whole file of variables.
func IsVarFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tfvars")
}

// With returns the inputs with values set over them.
func (in *Inputs) With(values []protocol.Value) (*Inputs, error) {
	next := *in
	next.values, next.secret = maps.Clone(in.values), maps.Clone(in.secret)
	next.Secrets, next.Notes = slices.Clone(in.Secrets), slices.Clone(in.Notes)
	for _, v := range values {
		var err error
		switch {
		case v.JSON != nil:
			next.set(v.Name, v.JSON, v.Secret)
		case IsVarFile(v.Name):
			err = next.setFile(v.Name, []byte(v.Text), v.Secret)
		default:
			err = next.setText(v)
		}
		if err != nil {
			return nil, err
		}
	}
	return &next, nil
}

func (in *Inputs) set(name string, value json.RawMessage, secret bool) {
	v, declared := in.module.Variables[name]
	if !declared {
		in.Notes = append(in.Notes, fmt.Sprintf("The module declares no variable %q, so its value is not used.", name))
		return
	}
	in.values[name], in.secret[name] = value, secret
	in.namesParentFolder = in.namesParentFolder || parentPath.Match(value)
	if secret || v.Sensitive || v.Ephemeral {
		in.Secrets = append(in.Secrets, value)
	}
}

// setText reads a value as the engine reads -var. It ignores a name that the module does not declare, since other
// programs may use the same Secret.
func (in *Inputs) setText(given protocol.Value) error {
	v, declared := in.module.Variables[given.Name]
	if !declared {
		return nil
	}
	if !utf8.ValidString(given.Text) {
		return specErrorf("The value of variable %q is not UTF-8 text. Save it as UTF-8, or encode it as base64.", given.Name)
	}
	written := strings.TrimPrefix(given.Text, "\ufeff")
	value := cty.StringVal(written)
	switch v.typeName {
	case "", "string":
		if strings.HasSuffix(written, "\n") {
			in.Notes = append(in.Notes, fmt.Sprintf("The value of variable %q ends in a newline, which is kept.", given.Name))
		}
	case "number", "bool":
		value = cty.StringVal(strings.ToLower(strings.TrimSpace(written)))
	default:
		expr, diags := hclsyntax.ParseExpression(append(normalizeText([]byte(written)), '\n'), given.Name, hcl.InitialPos)
		if !diags.HasErrors() {
			value, diags = expr.Value(nil)
		}
		if diags.HasErrors() {
			return specErrorf(`The value of variable %q is no constant expression (%s). Write it as in a .tfvars file, such as ["a", "b"].`,
				given.Name, diags[0].Summary)
		}
	}
	return in.setValue(given.Name, value, given.Secret)
}

func (in *Inputs) setValue(name string, value cty.Value, secret bool) error {
	encoded, err := toJSON(value)
	if err != nil {
		return specErrorf("The value of variable %q is not a finite constant. Correct it.", name)
	}
	in.set(name, encoded, secret)
	return nil
}

// setPath reads a var file of the source.
func (in *Inputs) setPath(name string) error {
	data, err := in.module.readFile(name)
	if err != nil {
		return err
	}
	return in.setFile(name, data, false)
}

func (in *Inputs) setFile(name string, data []byte, secret bool) error {
	attrs, err := parseAttributes(name, data)
	if err != nil {
		if syntax, ok := errors.AsType[*SyntaxError](err); ok {
			syntax.Detail = "" // It may quote a secret.
		}
		return err
	}
	for _, variable := range slices.Sorted(maps.Keys(attrs)) {
		if err := in.setValue(variable, attrs[variable], secret); err != nil {
			return err
		}
	}
	return nil
}

// parseAttributes reads a file of attributes.
func parseAttributes(name string, data []byte) (map[string]cty.Value, error) {
	file, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	attrs, diags := file.Body.JustAttributes()
	values := map[string]cty.Value{}
	for key, attr := range attrs {
		value, more := attr.Expr.Value(nil)
		values[key], diags = value, diags.Extend(more)
	}
	return values, syntaxError(diags)
}

// File returns the values as a .tfvars.json file, in which text is never a template.
func (in *Inputs) File() ([]byte, error) { return json.MarshalIndent(in.values, "", "  ") }

// EphemeralFile is File for the variables that a plan does not save. It is nil if none is set.
func (in *Inputs) EphemeralFile() ([]byte, error) {
	values := maps.Clone(in.values)
	maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool { return !in.module.Variables[name].Ephemeral })
	if len(values) == 0 {
		return nil, nil
	}
	return json.MarshalIndent(values, "", "  ")
}

// maxEnvBytes is well below what the kernel allows for one entry of an environment.
const maxEnvBytes = 16 << 10

// Environ returns the short values of the variables of a simple type, as TF_VAR_name=value.
func (in *Inputs) Environ() []string {
	var environ []string
	for name, value := range in.values {
		text := string(value)
		_ = json.Unmarshal(value, &text) // A number or a bool stays as it is written.
		simple := slices.Contains([]string{"", "string", "number", "bool"}, in.module.Variables[name].typeName)
		if simple && len(text) <= maxEnvBytes && !strings.ContainsAny(string(value[:1]), "[{n") {
			environ = append(environ, "TF_VAR_"+name+"="+text)
		}
	}
	return environ
}

// SecretNames lists the variables whose value comes from a Secret.
func (in *Inputs) SecretNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(in.secret)), func(name string) bool { return !in.secret[name] })
}

func toJSON(v cty.Value) (json.RawMessage, error) {
	return ctyjson.SimpleJSONValue{Value: v}.MarshalJSON()
}

func fromJSON(value protocol.Value) (cty.Value, error) {
	var v ctyjson.SimpleJSONValue
	if err := v.UnmarshalJSON(value.JSON); err != nil {
		return cty.NilVal, specErrorf("The value of %q is not valid JSON.", value.Name)
	}
	return v.Value, nil
}
