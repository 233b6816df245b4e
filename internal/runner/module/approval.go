package module

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/fetch"
)

// A person can approve a plan by committing its id as approvedPlan, often in the module's own repository. This file
// removes such approvals from a text, so that the text is the same before and after that commit.
//
// It goes by lines and their indentation. A YAML parser would be too slow for every file of a large repository, and
// would refuse Helm templates.

// mayHaveApproval says whether a file is of a kind in which an approval can be committed.
func mayHaveApproval(file fetch.File) bool {
	isData := slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(file.Name)) || isKustomization(file.Name)
	return isData && !file.Executable && file.Target == ""
}

func isKustomization(name string) bool {
	return slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, path.Base(name))
}

const (
	workspaceKind = "TerraformWorkspace"
	approvalKey   = "approvedPlan"
	// approvalPair is the key with a plan's id, a placeholder or no value.
	approvalPair = `["']?\bapprovedPlan["']?: *["']?[\w~-]*["']?`
	lineEnd      = `\s*(?:#.*)?$`
)

var (
	// inlineApproval matches an approval beside other keys in braces, together with one of the commas.
	inlineApproval = regexp.MustCompile(`,\s*` + approvalPair + `|` + approvalPair + `\s*,\s*`)
	// approvalLine matches a line with only an approval. The approval may be nested, as in spec: {approvedPlan: ID}.
	approvalLine = regexp.MustCompile(`^(?:(?:[\w."'-]+: *)?\{ *)*` + approvalPair + `[ }]*` + lineEnd)
	// approvalEntry matches a line that makes its whole list entry an approval: a JSON patch, or a Helm parameter.
	approvalEntry = regexp.MustCompile(`(?:^|[{,] *)["']?(?:path|name)["']?: *["']?(?:[\w./-]*[./])?approvedPlan["']?(?:[,}]|` + lineEnd + `)`)
	// workspaceLine matches the line that makes a document a workspace's manifest, or a patch for one.
	workspaceLine = regexp.MustCompile(`^["']?kind["']?: *["']?TerraformWorkspace["']?,?` + lineEnd)
	// fileEntry matches a line of a kustomization that may name a file.
	fileEntry = regexp.MustCompile(`^(?:path: *)?["']?([\w./-]+)["']?` + lineEnd)
	// startsText matches a line under which the more indented lines are text, so that # starts no comment there.
	startsText = regexp.MustCompile(`(?:^|\s)[|>][\d+-]*` + lineEnd)
)

// yamlLine is a line with the lines that are nested under it. The dash of a list entry counts as a line of its own.
type yamlLine struct {
	indent int
	text   string
	nested []*yamlLine
}

const listDash = "-"

// removeApprovals returns a text without approvals, workspace manifests, blank lines and comment lines. For a
// kustomization, onlyApproves says whether a file that it names has nothing but those; else it is nil.
func removeApprovals(text string, onlyApproves func(name string) bool) string {
	mentionsApproval := strings.Contains(text, approvalKey)
	if mentionsApproval {
		text = inlineApproval.ReplaceAllString(text, "")
	}
	var out strings.Builder
	for _, document := range splitDocuments(text) {
		if mentionsApproval || onlyApproves != nil || strings.Contains(text, workspaceKind) {
			document.removeNestedApprovals(onlyApproves)
			if document.has(workspaceLine) {
				continue
			}
		}
		if len(document.nested) > 0 {
			document.writeTo(&out)
		}
	}
	return out.String()
}

// splitDocuments returns one line for each document of a YAML text, with the document's lines nested under it.
func splitDocuments(text string) []*yamlLine {
	var (
		documents []*yamlLine
		// open has the lines that can still get nested lines, outermost first.
		open []*yamlLine
	)
	startDocument := func() {
		open = []*yamlLine{{indent: -1, text: "---"}}
		documents = append(documents, open[0])
	}
	add := func(indent int, text string) {
		// A list may be indented as far as its key, and still belongs to it.
		for last := open[len(open)-1]; last.indent > indent || last.indent == indent && (text != listDash || last.text == listDash); last = open[len(open)-1] {
			open = open[:len(open)-1]
		}
		line, parent := &yamlLine{indent: indent, text: text}, open[len(open)-1]
		parent.nested, open = append(parent.nested, line), append(open, line)
	}
	startDocument()
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\n")
		content := strings.TrimLeft(line, " ")
		switch {
		case line == "---":
			startDocument()
		case content == "":
		case content[0] == '#' && !insideText(open, len(line)-len(content)):
		default:
			for strings.HasPrefix(content, "- ") {
				add(len(line)-len(content), listDash)
				content = strings.TrimLeft(content[1:], " ")
			}
			add(len(line)-len(content), content)
		}
	}
	return documents
}

func insideText(open []*yamlLine, indent int) bool {
	return slices.ContainsFunc(open, func(l *yamlLine) bool {
		return l.indent < indent && strings.ContainsAny(l.text, "|>") && startsText.MatchString(l.text)
	})
}

// has says whether a line directly under l matches.
func (l *yamlLine) has(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(l.nested, func(inner *yamlLine) bool { return pattern.MatchString(inner.text) })
}

// removeNestedApprovals removes the approvals under l, and the keys that had nothing else under them.
func (l *yamlLine) removeNestedApprovals(onlyApproves func(name string) bool) {
	l.nested = slices.DeleteFunc(l.nested, func(inner *yamlLine) bool {
		if len(inner.nested) == 0 {
			if onlyApproves != nil && l.text == listDash {
				if entry := fileEntry.FindStringSubmatch(inner.text); entry != nil && onlyApproves(entry[1]) {
					return true
				}
			}
			return strings.Contains(inner.text, approvalKey) && approvalLine.MatchString(inner.text)
		}
		isEntry := inner.text == listDash
		if isEntry && inner.has(approvalEntry) || (isEntry || startsText.MatchString(inner.text)) && inner.has(workspaceLine) {
			return true
		}
		before := len(inner.nested)
		inner.removeNestedApprovals(onlyApproves)
		// A patch whose content is gone may still have its target.
		onlyTarget := isEntry && before > 1 && len(inner.nested) == 1 && strings.HasPrefix(inner.nested[0].text, "target:")
		return len(inner.nested) == 0 || onlyTarget
	})
}

func (l *yamlLine) writeTo(out *strings.Builder) {
	for range l.indent {
		out.WriteByte(' ')
	}
	out.WriteString(l.text)
	out.WriteByte('\n')
	for _, inner := range l.nested {
		inner.writeTo(out)
	}
}
