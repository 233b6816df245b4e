package diagnose

import (
	"regexp"
	"strings"
)

const (
	maskedValue = "(value)"
	withheld    = "(withheld, as it may quote values)"
)

// Mask returns a copy of d that is safe to log. In an inconsistency diagnostic it replaces every quoted value, and
// leaves out all wording that it does not know. Any other diagnostic is returned unchanged.
func Mask(d Diagnostic) Diagnostic {
	asError := d
	asError.Severity = SeverityError
	m, ok := parseInconsistency(asError, nil)
	if !ok {
		return d
	}
	d.Summary = m.title
	masked := maskValues(m.unsafeText)
	switch {
	case strings.HasPrefix(masked, "."):
		d.Detail = m.safeText + masked
	case m.safeText == "" && m.address != "":
		d.Detail = "Reported for " + m.address + " " + masked
	default:
		d.Detail = strings.TrimSpace(m.safeText + " " + masked)
	}
	return d
}

// knownMaskedText matches the sentences that are known to be safe once their values are masked. In the patterns, {V}
// is a masked value, {K} is a map key or an index, and {N} is a number.
var knownMaskedText = regexp.MustCompile(strings.NewReplacer(
	"{V}", regexp.QuoteMeta(maskedValue),
	"{K}", `(?:\d+|"(?:[^"\\]|\\.)*")`,
	"{N}", `\d+`,
	"{ACTION}", `(?:NoOp|Create|Read|Update|Delete|Forget|DeleteThenCreate|CreateThenDelete|CreateThenForget|ForgetThenCreate)`,
).Replace(`^(?:` + strings.Join([]string{
	``,
	`from {ACTION} to {ACTION}`,
	`(?:[Rr]oot (?:object|resource) )?was (?:{V}|null|known|present|absent), but now (?:{V}|null|unknown|present|absent)`,
	`inconsistent values for sensitive attribute`,
	`wrong final value type: (?:(?:attribute|element) {K}: |incorrect \w+ element type: )*` +
		`(?:incorrect object attributes|(?:string|number|bool|object|tuple|list|map|set| of )+ required|attribute {K} is required)`,
	`final value {V} does not conform to planning placeholder {V}`,
	`(?:new )?(?:element|block key) {K} has (?:vanished|appeared)`,
	`(?:planned|actual) set element {V} does not correlate with any element in (?:actual|plan)`,
	`(?:length|block set length|block count) changed from {N} to {N}`,
	`null block value after apply`,
	`(?:planned value {V}|sensitive planned value) for (?:a non-computed attribute|unknown dynamic block)`,
	`(?:planned value {V}|sensitive planned value) does not match config value(?: {V})?(?: nor prior value(?: {V})?)?`,
	`planned unknown (?:value )?for (?:configured value|configured block|non-computed block)`,
	`planned for (?:absence|existence) but config wants (?:absence|existence)`,
	`(?:block )?count in plan \((?:{N}|{V})\) disagrees with count in config \((?:{N}|{V})\)`,
	`(?:block|map) key {K} from (?:plan|config) is not present in (?:plan|config)`,
	`attribute representing a (?:list|set|map) of nested blocks must be empty to indicate no blocks, not null`,
	`(?:attribute|element) representing nested block must not be unknown itself; set nested attribute values to unknown instead`,
	`planned value for write-only attribute is not null`,
	`for a non-existent attribute path {V}`,
	`that is not wholly known`,
	`during (?:planning|refresh)`,
	`, was: {V}, now: {V}`,
}, "|") + `)(?:\.+(?: |$)|$)`))

// maskValues returns the first sentence of a text with its values masked. If the sentence is not a known one, it
// returns a note that the text was withheld.
func maskValues(unsafeText string) string {
	var masked strings.Builder
	for c := (cursor{text: unsafeText}); c.pos < len(c.text); {
		start := c.pos
		switch {
		case c.value():
			masked.WriteString(maskedValue)
		case c.quoted(), c.name():
			masked.WriteString(c.text[start:c.pos])
		default:
			masked.WriteByte(c.text[c.pos])
			c.pos++
		}
	}
	known := knownMaskedText.FindString(strings.Join(strings.Fields(masked.String()), " "))
	if known == "" && unsafeText != "" {
		return withheld
	}
	return strings.TrimSpace(known)
}
