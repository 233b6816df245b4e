package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Classify reports whether d is an inconsistency, and describes it with advice. The addresses are those of the plan,
// and may be nil. They help in two ways: to tell where an address ends and an attribute path begins, and to find the
// resource that called a failed function.
func Classify(d Diagnostic, addresses []string) (Finding, bool) {
	m, ok := parseInconsistency(d, addresses)
	if !ok {
		return Finding{}, false
	}
	return m.finding(), true
}

// sentence identifies the wordings of a diagnostic that point to a cause by themselves.
type sentence int

const (
	sentenceOther sentence = iota
	sentenceRootAbsent
	sentenceFunction
	sentenceUnknownResult
	sentenceStillExists
	sentenceIdentity
)

// message is an inconsistency diagnostic that was split into its parts.
type message struct {
	cursor
	addresses []string

	title      string // the title of the knownSummary
	class      Class
	sentence   sentence
	address    string
	path       string
	rawPath    string // the path as the engine wrote it, if that differs from path
	function   string
	safeText   string // the start of the detail, which was parsed and contains no attribute value
	unsafeText string // the rest of the detail, which may quote attribute values
}

func (m *message) finding() Finding {
	e := evidenceOf(m)
	f := Finding{Class: m.class, Cause: e.cause(), Address: strings.Clone(m.address), Path: m.path}
	return advise(f, cmp.Or(emptyLiteral(e.was), emptyLiteral(e.now)))
}

// knownSummary is the summary of an inconsistency diagnostic. It has the default class, and the function that parses
// the diagnostic's detail. That function may change the class.
type knownSummary struct {
	title string
	class Class
	parse func(*message)
}

var knownSummaries = []knownSummary{
	{"Provider produced inconsistent final plan", PlanChanged, (*message).parseFinalPlan},
	{"Terraform produced inconsistent final plan", PlanChanged, (*message).parseFinalPlan},
	{"OpenTofu produced inconsistent final plan", PlanChanged, (*message).parseFinalPlan},
	{"Resource deferred during apply, but not during plan", PlanChanged, (*message).parseUnknownSentence},
	{"Configuration contains unknown value", PlanChanged, (*message).parseUnknownSentence},
	{"Error in function call", "", (*message).parseFunctionCall},

	{"Provider produced inconsistent result after apply", ResultDiffers, (*message).parseResultAfterApply},
	{"Provider returned invalid result object after apply", ResultDiffers, (*message).parseInvalidResult},
	{"Missing Resource State After Create", ResourceVanished, (*message).parseMissingState},
	{"Missing Resource State After Update", ResourceVanished, (*message).parseMissingState},

	{"Provider produced invalid plan", InvalidPlan, (*message).parseInvalidValue},
	{"Provider produced invalid object", InvalidPlan, (*message).parseInvalidValue},
	{"Provider produced null object", InvalidPlan, (*message).parseInvalidValue},
	{"Provider produced invalid ephemeral resource instance", InvalidPlan, (*message).parseEphemeral},

	{"Provider produced invalid identity", InvalidPlan, (*message).parseEngineIdentity},
	{"Provider produced different identity", InvalidPlan, (*message).parseEngineIdentity},
	{"Provider produced an identity that doesn't match the schema", InvalidPlan, (*message).parseEngineIdentity},
	{"Invalid resource identity upgrade", InvalidPlan, (*message).parseEngineIdentity},
	{"Unexpected Identity Change", InvalidPlan, (*message).parseSDKIdentity},
	{"Missing Resource Identity After Read", InvalidPlan, (*message).parseSDKIdentity},
	{"Missing Resource Identity After Create", ResultDiffers, (*message).parseSDKIdentity},
	{"Missing Resource Identity After Update", ResultDiffers, (*message).parseSDKIdentity},
}

// consumeKnownSummary moves the cursor past one of knownSummaries, if one comes next.
func consumeKnownSummary(c *cursor) (knownSummary, bool) {
	for _, f := range knownSummaries {
		next := *c
		if next.accept(f.title) && (next.rest() == "" || next.literal(" ") || next.literal(":")) {
			*c = next
			return f, true
		}
	}
	return knownSummary{}, false
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ", "\t", " ")

// parseInconsistency splits a diagnostic into its parts. It returns false if the diagnostic is not an inconsistency.
// Summary and detail are read as one text, because SDKv2 puts its whole message in the summary.
func parseInconsistency(d Diagnostic, addresses []string) (*message, bool) {
	if !d.IsError() {
		return nil, false
	}
	c := cursor{text: lineBreaks.Replace(d.Summary + " " + d.Detail)}
	f, ok := consumeKnownSummary(&c)
	if !ok {
		return nil, false
	}
	m := &message{cursor: cursor{text: strings.TrimSpace(c.rest())}, addresses: addresses, title: f.title, class: f.class}
	f.parse(m)
	if m.class == "" {
		return nil, false
	}
	m.safeText, m.unsafeText = strings.TrimSpace(m.text[:m.pos]), strings.TrimSpace(m.rest())
	if m.rawPath != "" {
		m.safeText = strings.Replace(m.safeText, m.rawPath, m.path, 1)
	}
	if m.address == "" {
		m.address = addressOf(d, addresses)
	}
	return m, true
}

// addressOf returns the address that the engine attached to d. If there is none, it looks in the plan for instances
// of the resource block that d points to, and returns the address if there is exactly one.
func addressOf(d Diagnostic, addresses []string) string {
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

// consumeAddress reads the address that the message is about into m.address.
func (m *message) consumeAddress() bool {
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

// consumePath reads an attribute path into m.path, if one comes next, and skips the colon after it.
func (m *message) consumePath() {
	start := m.pos
	m.path = m.cursor.path()
	if raw := m.text[start:m.pos]; raw != m.path {
		m.rawPath = raw
	}
	m.literal(":")
}

// consumeSpaceAndPath is consumePath for a path that has a space before it.
func (m *message) consumeSpaceAndPath() {
	m.skipSpace()
	m.consumePath()
}

// consumeAddressAndPath reads an address that is directly followed by a path, such as aws_vpc.main.tags.
func (m *message) consumeAddressAndPath() {
	if m.consumeAddress() {
		m.consumePath()
	}
}

func (m *message) parseFinalPlan() {
	if !m.accept("When expanding the plan for") || !m.consumeAddress() {
		m.parseUnknownSentence()
		return
	}
	m.accept("to include new values learned so far during apply,")
	_ = m.provider() || m.accept("Terraform", "OpenTofu")
	switch {
	case m.accept("changed the planned action", "the planned action changed"):
		m.class = ActionChanged
	case m.accept("produced an invalid new value for", "produced an invalid new value:"):
		m.consumeSpaceAndPath()
	}
}

func (m *message) parseResultAfterApply() {
	if !m.accept("When applying changes to") || !m.consumeAddress() {
		m.parseOtherResult()
		return
	}
	if !m.accept(",") || !m.provider() || !m.accept("produced an unexpected new value:", "produced an unexpected new value for") {
		return
	}
	m.consumeSpaceAndPath()
	const absent = "was present, but now absent"
	if m.path == "" && m.accept("Root object "+absent, "Root resource "+absent, absent) {
		m.class, m.sentence = ResourceVanished, sentenceRootAbsent
	}
}

func (m *message) parseInvalidResult() {
	if m.accept("After the apply operation, the provider still indicated an unknown value for") {
		m.sentence = sentenceUnknownResult
		m.consumeAddressAndPath()
		return
	}
	if m.accept("After applying a") {
		m.skipSpace()
		m.name()
		switch {
		case m.accept("plan, the provider returned a null object for"):
			m.class, m.sentence = ResourceVanished, sentenceRootAbsent
			m.consumeAddress()
			return
		case m.accept("plan, the provider returned a non-null object for"):
			m.sentence = sentenceStillExists
			m.consumeAddress()
			return
		}
	}
	m.parseOtherResult()
}

// parseOtherResult parses an error after an apply that was written by a provider's SDK, and not by the engine.
func (m *message) parseOtherResult() {
	if m.accept("The Terraform Provider unexpectedly returned no resource state") {
		m.class = ResourceVanished
		m.parseMissingState()
		return
	}
	m.parseUnknownSentence()
}

func (m *message) parseMissingState() { m.sentence = sentenceRootAbsent }

// parseInvalidValue parses the sentences that begin with the provider's name.
func (m *message) parseInvalidValue() {
	m.provider()
	switch {
	case m.accept("produced an invalid value after apply for", "produced an invalid nil value after apply for"):
		m.class = ResourceVanished
		m.consumeAddressAndPath()
	case m.accept("planned an invalid value for", "produced an invalid value for"):
		m.consumeAddressAndPath()
		if m.path == "" && m.accept("during refresh:") {
			m.consumeSpaceAndPath()
		}
	case m.accept("returned a value for the write-only attribute"):
		m.parseWriteOnly()
	case m.accept(`has indicated "requires replacement" on`, "planned a non-null destroy value for",
		"produced a value for", "produced a null value for"):
		m.consumeAddress()
	default:
		m.parseUnknownSentence()
	}
}

// parseWriteOnly parses the quoted "ADDRESS.PATH" of a write-only attribute, and the operation after it. Quotes
// inside the address may or may not be escaped.
func (m *message) parseWriteOnly() {
	m.skipSpace()
	start := m.pos
	if inner, ok := m.unquote(); ok && strings.HasPrefix(m.rest(), " ") {
		named := message{cursor: cursor{text: inner}, addresses: m.addresses}
		named.consumeAddressAndPath()
		m.address, m.path = named.address, named.path
		if named.rawPath != "" {
			m.rawPath = m.text[start:m.pos]
		}
	} else {
		m.pos = start
		m.literal(`"`)
		m.consumeAddressAndPath()
		m.literal(`"`)
	}
	if m.accept("after apply") {
		m.class = ResourceVanished
	}
}

func (m *message) parseEphemeral() {
	if !m.accept("The provider for") {
		m.parseUnknownSentence()
		return
	}
	if !m.consumeAddress() && !m.name() {
		m.quoted()
	}
	if m.accept("produced an inconsistent result:") {
		m.consumeSpaceAndPath()
	}
}

func (m *message) parseEngineIdentity() {
	m.sentence = sentenceIdentity
	m.parseUnknownSentence()
}

func (m *message) parseSDKIdentity() {
	m.sentence = sentenceIdentity
	if m.accept("During the update operation") {
		m.class = ResultDiffers
	}
}

// inconsistentCall matches the error of a function that gave two different results. If a template called the
// function, that error is wrapped in the error of templatefile.
var inconsistentCall = regexp.MustCompile(`^(?:Call to function "[\w:-]+" failed: [^"]*; )*` +
	`Call to (?:provider )?function "([\w:-]+)" failed: (?:provider )?function (?:[\w:-]+ )?returned an inconsistent result`)

func (m *message) parseFunctionCall() {
	if match := inconsistentCall.FindStringSubmatch(m.text); match != nil {
		m.class, m.sentence, m.function = PlanChanged, sentenceFunction, match[1]
		m.pos = len(match[0])
	}
}

// parseUnknownSentence looks for an address in wording that no other parser knows. It reads only plain words, so it
// stops before anything that could be a value.
func (m *message) parseUnknownSentence() {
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
