package inputs

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/driftsafe/driftsafe/internal/ledger"
)

// variablePrefix starts the name of an environment variable that sets an input variable.
const variablePrefix = "TF_VAR_"

// withoutCredentials returns the part of a module that is intent. Credentials are the values of ephemeral variables, and
// the values in the Secrets of the environment, the backend and the source.
func withoutCredentials(m ledger.Module, ephemeral []string) ledger.Module {
	m.Env = slices.DeleteFunc(slices.Clone(m.Env), func(v ledger.Value) bool {
		if variable, setsVariable := strings.CutPrefix(v.Name, variablePrefix); setsVariable {
			return slices.Contains(ephemeral, variable)
		}
		return v.Secret && !strings.HasPrefix(v.Name, "TF_CLI_ARGS") // TF_CLI_ARGS can set variables, so it is intent
	})
	m.Backend = slices.DeleteFunc(slices.Clone(m.Backend), func(v ledger.Value) bool { return v.Secret })
	if remote := m.Source.Remote; remote != nil {
		public := *remote
		public.Credentials = nil
		m.Source.Remote = &public
	}
	if len(ephemeral) == 0 {
		return m
	}
	m.Variables = slices.DeleteFunc(slices.Clone(m.Variables), func(v ledger.Value) bool { return slices.Contains(ephemeral, v.Name) })
	for i, v := range m.Variables {
		switch name := strings.ToLower(v.Name); {
		case strings.HasSuffix(name, ".tfvars"):
			m.Variables[i].Text = hclWithout(v.Text, ephemeral)
		case strings.HasSuffix(name, ".tfvars.json"):
			m.Variables[i].Text = jsonWithout(v.Text, ephemeral)
		}
	}
	return m
}

// jsonWithout returns a .tfvars.json file without some variables. A file that does not parse stays as it is.
func jsonWithout(text string, names []string) string {
	var variables map[string]json.RawMessage
	if json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &variables) != nil {
		return text
	}
	for _, name := range names {
		delete(variables, name)
	}
	rest, _ := json.Marshal(variables) // it was just read from JSON
	return string(rest)
}

// hclWithout returns the tokens of a .tfvars file without those of some variables. A file with an invalid token or an
// unmatched bracket stays as it is. HCL's parser is not used, because a deeply nested file would overflow its stack and
// crash the manager.
func hclWithout(text string, names []string) string {
	tokens, diagnostics := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return text
	}
	var rest strings.Builder
	depth, atLineStart, dropping := 0, true, false
	for _, token := range tokens {
		if atLineStart {
			dropping = token.Type == hclsyntax.TokenIdent && slices.Contains(names, string(token.Bytes))
		}
		if !dropping {
			rest.Write(token.Bytes)
			rest.WriteByte(0)
		}
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenOHeredoc, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenCHeredoc, hclsyntax.TokenTemplateSeqEnd:
			depth--
		}
		// A line comment ends with its own newline.
		endsLine := token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenComment && token.Bytes[len(token.Bytes)-1] == '\n'
		atLineStart = depth == 0 && endsLine || atLineStart && token.Type == hclsyntax.TokenComment
	}
	if depth != 0 {
		return text
	}
	return rest.String()
}
