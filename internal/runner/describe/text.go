package describe

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

const (
	withheldValue = "(values withheld)"
	cutNotice     = "\n\n(The rest of the plan is too long to keep.)\n"
	outlineNotice = "The engine's text is withheld, since the Helm values in it could not all be located. The plan would:\n\n"
	outputsTitle  = "Changes to Outputs:"
)

// These match the lines that give a plan's text its structure. A value's own lines are always indented further, so they
// never match.
var (
	captionLine   = regexp.MustCompile(`^ {1,2}# ((?:[^ "(]|"(?:[^"\\]|\\.)*")+\.(?:[^ "]|"(?:[^"\\]|\\.)*")+) (?:\(deposed object (\w+)\))?(.*)`)
	resourceLine  = regexp.MustCompile(`^[-+~/.<= ]{0,4}(resource|data) "([^"]+)" "[^"]+" \{`)
	attributeLine = regexp.MustCompile(`^ {6}[-+~ ] ([\pL_][^ ]*) +[={]`)
	remarkLine    = regexp.MustCompile(`^ {6,8}# `)
	outputLine    = regexp.MustCompile(`^ {2}[-+~ ] ([\pL_][^ ]*) +=`)
)

// redactedText returns the engine's text without secrets.
func (d *describer) redactedText(p *plan.Plan) string {
	text := d.Text
	if text != "" && (len(d.secrets.documents) > 0 || slices.ContainsFunc(d.changes, (*resourceChange).isRelease)) {
		var complete bool
		if text, complete = d.withholdHelmValues(); !complete {
			text = outlineText(p)
		}
	}
	text = d.replacedSecrets().Mask(d.Masker.Mask(text))
	if len(text) > protocol.MaxPlanTextBytes {
		text = strings.ToValidUTF8(text[:protocol.MaxPlanTextBytes-len(cutNotice)], "") + cutNotice
	}
	return text
}

// outlineText lists a plan's changes without values. It is used when the engine's text is not safe to show.
func outlineText(p *plan.Plan) string {
	var out strings.Builder
	out.WriteString(outlineNotice)
	for _, change := range p.Changes {
		fmt.Fprintf(&out, "  %s %s", change.Action, change.Address)
		if change.TriggeredBy != "" {
			fmt.Fprintf(&out, " (%s of %s)", change.TriggerEvent, change.TriggeredBy)
		}
		out.WriteString("\n")
		for _, field := range change.Fields {
			fmt.Fprintf(&out, "      %s\n", field.Path)
		}
	}
	for _, output := range p.Outputs {
		fmt.Fprintf(&out, "  change output %s\n", output.Path)
	}
	return out.String()
}

// helmTextFilter copies a plan's text, without the attributes that Helm reports or their copies.
type helmTextFilter struct {
	*describer
	out strings.Builder
	// planned has the changes, by the address that the text shows for them.
	planned map[instance]*resourceChange
	// notFound has the changes with Helm values that were not found in the text yet. The text is only safe once it is
	// empty.
	notFound map[*resourceChange]bool

	// subject is the change that the last "# address ..." line named, or nil if that is not known.
	subject *resourceChange
	// values and leaves belong to subject. They are set inside its block.
	values versions
	leaves []leaf

	inBlock, inRelease, inOutputs, dropping bool
	// opened says that the last line started a block.
	opened bool
	// shift is added before the block's lines, to give them the usual indentation.
	shift string
	// unknownLayout says that a block with something to withhold had an unknown layout.
	unknownLayout bool
}

// withholdHelmValues returns the plan's text without Helm's values. complete is false if it could not find every
// release and every copy of Helm's documents. The text must not be shown then.
func (d *describer) withholdHelmValues() (text string, complete bool) {
	if slices.ContainsFunc(d.invocations, func(i invocation) bool { return d.containsHelmDocument(i.asCreate().Change.values()) }) {
		return "", false // Values are only withheld from resources and outputs, not from an action's configuration.
	}
	c := &helmTextFilter{describer: d, planned: map[instance]*resourceChange{}, notFound: map[*resourceChange]bool{}}
	for _, r := range d.changes {
		c.planned[r.instance()] = r
		if r.movedFrom() != "" && r.Change.action() == noOp && r.Change.Importing == nil {
			c.planned[instance{r.movedFrom(), r.Deposed}] = r
		}
		if r.isRelease() || d.containsHelmDocument(r.Change.values()) {
			c.notFound[r] = true
		}
	}
	for line := range strings.Lines(d.Text) {
		c.line(line)
	}
	for _, output := range d.outputs {
		if !c.inOutputs && output.action() != noOp && d.containsHelmDocument(output.values()) {
			return "", false
		}
	}
	return c.out.String(), len(c.notFound) == 0 && !c.inBlock && !c.unknownLayout
}

func (d *describer) containsHelmDocument(v versions) bool {
	return d.secrets.containsDocument(v.before) || d.secrets.containsDocument(v.after)
}

func (c *helmTextFilter) line(line string) {
	if c.opened {
		c.detectIndentation(line)
	}
	if c.inBlock && line != "\n" {
		line = c.shift + line
	}
	bare := strings.TrimRight(line, "\r\n")
	switch {
	case c.inOutputs:
		if match := outputLine.FindStringSubmatch(line); match != nil {
			if c.dropping = c.containsHelmDocument(c.outputs[match[1]].values()); c.dropping {
				c.withhold(match[0], nil)
			}
		}
	case !c.inBlock:
		c.betweenBlocks(bare)
	case bare == "    }":
		c.inBlock, c.dropping, c.subject = false, false, nil
	case remarkLine.MatchString(line):
		c.out.WriteString(line)
		return
	default:
		if match := attributeLine.FindStringSubmatch(line); match != nil {
			c.attribute(match[0], match[1])
		}
	}
	if !c.dropping || resourceLine.MatchString(line) {
		c.out.WriteString(line)
	}
}

// detectIndentation sets shift from a block's first line. OpenTofu indents an object that it forgets by one level less.
func (c *helmTextFilter) detectIndentation(line string) {
	c.opened = false
	for _, c.shift = range []string{"", "    "} {
		if shifted := c.shift + line; attributeLine.MatchString(shifted) || remarkLine.MatchString(shifted) {
			return
		}
	}
	c.shift = ""
	c.unknownLayout = c.unknownLayout || c.inRelease || c.containsHelmDocument(c.values)
}

func (c *helmTextFilter) betweenBlocks(line string) {
	if match := resourceLine.FindStringSubmatch(line); match != nil {
		c.openBlock(match[1] == "resource" && match[2] == plan.HelmRelease)
		c.inBlock = !strings.HasSuffix(line, "{}")
		c.opened, c.dropping = c.inBlock, c.dropping && c.inBlock
	} else if match := captionLine.FindStringSubmatch(line); match != nil {
		about := instance{match[1], match[2]}
		if c.subject = c.planned[about]; strings.Contains(match[3], "has changed") || strings.Contains(match[3], "has been deleted") {
			c.subject = c.drift[about]
		}
	}
	c.inOutputs = line == outputsTitle
}

func (c *helmTextFilter) openBlock(release bool) {
	// In a release, a line is kept only once it is known to belong to an argument.
	c.inRelease, c.dropping, c.values, c.leaves = release, release, versions{}, nil
	if c.subject == nil {
		return
	}
	delete(c.notFound, c.subject)
	c.values = c.subject.Change.values()
	if release && c.subject.Change.action() != "forget" {
		c.leaves = c.describer.leaves(c.subject, c.values, false)
	}
}

func (c *helmTextFilter) attribute(start, name string) {
	if c.inRelease {
		c.dropping = slices.Contains(reportedByHelm, name)
	} else {
		c.dropping = c.containsHelmDocument(c.values.member(name))
	}
	if c.dropping {
		c.withhold(start, slices.DeleteFunc(slices.Clone(c.leaves), func(l leaf) bool { return l.names[0] != name }))
	}
}

// withhold writes the start of an attribute or a nested block without its value, and then the paths that change in it.
func (c *helmTextFilter) withhold(start string, leaves []leaf) {
	fmt.Fprintf(&c.out, "%s %s\n", strings.TrimSuffix(start, " {"), withheldValue)
	for _, l := range leaves {
		symbol, remark := "~", ""
		switch {
		case l.before == nil:
			symbol = "+"
		case l.after == nil && !partlyMarked(l.unknown):
			symbol = "-"
		}
		if partlyMarked(l.unknown) {
			remark = " (known after apply)"
		}
		fmt.Fprintf(&c.out, "          %s %s%s\n", symbol, l.path, remark)
	}
}
