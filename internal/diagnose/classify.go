package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Classify reports whether d is an inconsistency, and describes it with
// advice. addresses are those of the plan and may be nil. They settle where an
// address ends and a path begins, and name the caller of a failed function.
func Classify(d Diagnostic, addresses []string) (Finding, bool) {
	m, ok := read(d, addresses)
	if !ok {
		return Finding{}, false
	}
	return m.finding(), true
}

// shape is a sentence that has advice of its own.
type shape int

const (
	shapeOther shape = iota
	shapeRootAbsent
	shapeFunction
	shapeUnknownResult
	shapeStillExists
	shapeIdentity
)

// message is an inconsistency diagnostic, taken apart.
type message struct {
	cursor
	addresses []string

	title    string // the known summary
	class    Class
	shape    shape
	address  string
	path     string
	rawPath  string // as written, if that differs from path
	function string
	lead     string // the start of the detail, which the grammar has shown to hold no value
	clause   string // the rest, which may quote values
}

func (m *message) finding() Finding {
	e := evidenceOf(m)
	f := Finding{Class: m.class, Cause: e.cause(), Address: strings.Clone(m.address), Path: m.path}
	return advise(f, cmp.Or(emptyLiteral(e.was), emptyLiteral(e.now)))
}

// family is a summary, the class that it has unless its detail says otherwise,
// and the grammar of that detail.
type family struct {
	title string
	class Class
	parse func(*message)
}

var families = []family{
	{"Provider produced inconsistent final plan", PlanChanged, (*message).finalPlan},
	{"Terraform produced inconsistent final plan", PlanChanged, (*message).finalPlan},
	{"OpenTofu produced inconsistent final plan", PlanChanged, (*message).finalPlan},
	{"Resource deferred during apply, but not during plan", PlanChanged, (*message).anySentence},
	{"Configuration contains unknown value", PlanChanged, (*message).anySentence},
	{"Error in function call", "", (*message).functionCall},

	{"Provider produced inconsistent result after apply", ResultDiffers, (*message).afterApply},
	{"Provider returned invalid result object after apply", ResultDiffers, (*message).invalidResult},
	{"Missing Resource State After Create", ResourceVanished, (*message).noState},
	{"Missing Resource State After Update", ResourceVanished, (*message).noState},

	{"Provider produced invalid plan", InvalidPlan, (*message).invalidValue},
	{"Provider produced invalid object", InvalidPlan, (*message).invalidValue},
	{"Provider produced null object", InvalidPlan, (*message).invalidValue},
	{"Provider produced invalid ephemeral resource instance", InvalidPlan, (*message).ephemeral},

	{"Provider produced invalid identity", InvalidPlan, (*message).coreIdentity},
	{"Provider produced different identity", InvalidPlan, (*message).coreIdentity},
	{"Provider produced an identity that doesn't match the schema", InvalidPlan, (*message).coreIdentity},
	{"Invalid resource identity upgrade", InvalidPlan, (*message).coreIdentity},
	{"Unexpected Identity Change", InvalidPlan, (*message).sdkIdentity},
	{"Missing Resource Identity After Read", InvalidPlan, (*message).sdkIdentity},
	{"Missing Resource Identity After Create", ResultDiffers, (*message).sdkIdentity},
	{"Missing Resource Identity After Update", ResultDiffers, (*message).sdkIdentity},
}

// familyOf consumes a known summary.
func familyOf(c *cursor) (family, bool) {
	for _, f := range families {
		next := *c
		if next.accept(f.title) && (next.rest() == "" || next.literal(" ") || next.literal(":")) {
			*c = next
			return f, true
		}
	}
	return family{}, false
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ", "\t", " ")

// read takes a diagnostic apart. Summary and detail are read as one text,
// since SDKv2 puts its whole message in the summary.
func read(d Diagnostic, addresses []string) (*message, bool) {
	if !d.IsError() {
		return nil, false
	}
	c := cursor{text: lineBreaks.Replace(d.Summary + " " + d.Detail)}
	f, ok := familyOf(&c)
	if !ok {
		return nil, false
	}
	m := &message{cursor: cursor{text: strings.TrimSpace(c.rest())}, addresses: addresses, title: f.title, class: f.class}
	f.parse(m)
	if m.class == "" {
		return nil, false
	}
	m.lead, m.clause = strings.TrimSpace(m.text[:m.pos]), strings.TrimSpace(m.rest())
	if m.rawPath != "" {
		m.lead = strings.Replace(m.lead, m.rawPath, m.path, 1)
	}
	if m.address == "" {
		m.address = subjectOf(d, addresses)
	}
	return m, true
}

// subjectOf returns the instance that the engine attached to d, or else the
// only one in the plan that can come from the block in which d arose.
func subjectOf(d Diagnostic, addresses []string) string {
	if d.Address != "" || d.Snippet == nil {
		return d.Address
	}
	var kind, name, found string
	if _, err := fmt.Sscanf(d.Snippet.Context, "resource %q %q", &kind, &name); err != nil {
		return ""
	}
	for _, address := range addresses {
		if resourceOf(address) != kind+"."+name {
			continue
		}
		if found != "" && found != address {
			return ""
		}
		found = address
	}
	return found
}

// subject consumes the address that the message is about.
func (m *message) subject() bool {
	address, ok := m.knownAddress(m.addresses)
	if !ok {
		address, ok = m.cursor.address()
	}
	m.address = address
	if ok && m.accept("(deposed object") {
		m.skipSpace()
		m.name()
		m.literal(")")
	}
	return ok
}

// location consumes a path, if one comes next, and the colon after it.
func (m *message) location() {
	start := m.pos
	m.path = m.cursor.path()
	if raw := m.text[start:m.pos]; raw != m.path {
		m.rawPath = raw
	}
	m.literal(":")
}

// spacedLocation consumes a location that stands apart from the word before it.
func (m *message) spacedLocation() {
	m.skipSpace()
	m.location()
}

// runTogether consumes an address and a path with nothing between them.
func (m *message) runTogether() {
	if m.subject() {
		m.location()
	}
}

func (m *message) finalPlan() {
	if !m.accept("When expanding the plan for") || !m.subject() {
		m.anySentence()
		return
	}
	m.accept("to include new values learned so far during apply,")
	_ = m.provider() || m.accept("Terraform", "OpenTofu")
	switch {
	case m.accept("changed the planned action", "the planned action changed"):
		m.class = ActionChanged
	case m.accept("produced an invalid new value for", "produced an invalid new value:"):
		m.spacedLocation()
	}
}

func (m *message) afterApply() {
	if !m.accept("When applying changes to") || !m.subject() {
		m.otherResult()
		return
	}
	if !m.accept(",") || !m.provider() || !m.accept("produced an unexpected new value:", "produced an unexpected new value for") {
		return
	}
	m.spacedLocation()
	const absent = "was present, but now absent"
	if m.path == "" && m.accept("Root object "+absent, "Root resource "+absent, absent) {
		m.class, m.shape = ResourceVanished, shapeRootAbsent
	}
}

func (m *message) invalidResult() {
	if m.accept("After the apply operation, the provider still indicated an unknown value for") {
		m.shape = shapeUnknownResult
		m.runTogether()
		return
	}
	if m.accept("After applying a") {
		m.skipSpace()
		m.name()
		switch {
		case m.accept("plan, the provider returned a null object for"):
			m.class, m.shape = ResourceVanished, shapeRootAbsent
			m.subject()
			return
		case m.accept("plan, the provider returned a non-null object for"):
			m.shape = shapeStillExists
			m.subject()
			return
		}
	}
	m.otherResult()
}

// otherResult reads a sentence after an apply that the engine's core does not write.
func (m *message) otherResult() {
	if m.accept("The Terraform Provider unexpectedly returned no resource state") {
		m.class = ResourceVanished
		m.noState()
		return
	}
	m.anySentence()
}

func (m *message) noState() { m.shape = shapeRootAbsent }

// invalidValue reads the sentences that begin with the provider's name.
func (m *message) invalidValue() {
	m.provider()
	switch {
	case m.accept("produced an invalid value after apply for", "produced an invalid nil value after apply for"):
		m.class = ResourceVanished
		m.runTogether()
	case m.accept("planned an invalid value for", "produced an invalid value for"):
		m.runTogether()
		if m.path == "" && m.accept("during refresh:") {
			m.spacedLocation()
		}
	case m.accept("returned a value for the write-only attribute"):
		m.writeOnly()
	case m.accept(`has indicated "requires replacement" on`, "planned a non-null destroy value for",
		"produced a value for", "produced a null value for"):
		m.subject()
	default:
		m.anySentence()
	}
}

// writeOnly reads "ADDRESS.PATH" and the operation. Quotes inside it may or
// may not be escaped.
func (m *message) writeOnly() {
	m.skipSpace()
	start := m.pos
	if inner, ok := m.unquote(); ok && strings.HasPrefix(m.rest(), " ") {
		named := message{cursor: cursor{text: inner}, addresses: m.addresses}
		named.runTogether()
		m.address, m.path = named.address, named.path
		if named.rawPath != "" {
			m.rawPath = m.text[start:m.pos]
		}
	} else {
		m.pos = start
		m.literal(`"`)
		m.runTogether()
		m.literal(`"`)
	}
	if m.accept("after apply") {
		m.class = ResourceVanished
	}
}

func (m *message) ephemeral() {
	if !m.accept("The provider for") {
		m.anySentence()
		return
	}
	if !m.subject() && !m.name() {
		m.quoted()
	}
	if m.accept("produced an inconsistent result:") {
		m.spacedLocation()
	}
}

func (m *message) coreIdentity() {
	m.shape = shapeIdentity
	m.anySentence()
}

func (m *message) sdkIdentity() {
	m.shape = shapeIdentity
	if m.accept("During the update operation") {
		m.class = ResultDiffers
	}
}

// A template's function fails inside the call to templatefile.
var inconsistentCall = regexp.MustCompile(`^(?:Call to function "[\w:-]+" failed: [^"]*; )*` +
	`Call to (?:provider )?function "([\w:-]+)" failed: (?:provider )?function (?:[\w:-]+ )?returned an inconsistent result`)

func (m *message) functionCall() {
	if match := inconsistentCall.FindStringSubmatch(m.text); match != nil {
		m.class, m.shape, m.function = PlanChanged, shapeFunction, match[1]
		m.pos = len(match[0])
	}
}

// anySentence finds the address in wording that the grammar does not know. It
// reads plain words only, so it stops before anything that could be a value.
func (m *message) anySentence() {
	next := m.cursor
	for {
		next.skipSpace()
		start := next.pos
		if next.provider() {
			continue
		}
		if !next.name() {
			if next.literal(",") || next.literal("'") {
				continue
			}
			return
		}
		switch next.text[start:next.pos] {
		case "for", "to", "on", "of", "resource":
			if candidate := next; !candidate.accept("cty.") {
				if address, ok := candidate.address(); ok {
					m.address = address
					return
				}
			}
		}
	}
}
