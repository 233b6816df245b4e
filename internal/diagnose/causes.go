package diagnose

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// Cause is the likely reason for a finding. It only picks the advice.
type Cause string

// The causes. docs/classes.md has a section on each.
const (
	HelmManifest       Cause = "HelmManifest"
	HelmSetType        Cause = "HelmSetType"
	FileChanged        Cause = "FileChanged"
	ImpureFunction     Cause = "ImpureFunction"
	NameBecameLink     Cause = "NameBecameLink"
	DynamicBlockGrew   Cause = "DynamicBlockGrew"
	DefaultTags        Cause = "DefaultTags"
	EmptyBecameNull    Cause = "EmptyBecameNull"
	NullBecameEmpty    Cause = "NullBecameEmpty"
	QuantityNormalized Cause = "QuantityNormalized"
	TextNormalized     Cause = "TextNormalized"
	WrongType          Cause = "WrongType"
	UnknownAfterApply  Cause = "UnknownAfterApply"
	DeleteIgnored      Cause = "DeleteIgnored"
	IdentityChanged    Cause = "IdentityChanged"
	ReadAfterWrite     Cause = "ReadAfterWrite"
)

// causeEntry is one cause: how to recognise it and what to tell the user.
type causeEntry struct {
	cause Cause
	// section is the anchor of the cause's heading in docs/classes.md.
	section string
	match   func(evidence) bool
	// advice may use the placeholders of expand.
	advice string
}

// catalogue lists the causes. The first match wins.
var catalogue = []causeEntry{
	{
		cause: HelmManifest, section: "helmmanifest",
		match: func(e evidence) bool {
			return e.ofType("helm_release") && e.class != InvalidPlan && e.pathStartsWith("manifest", "resources")
		},
		advice: "The chart rendered differently at apply than at plan. If one of its values was unknown at plan, a new plan settles it. " +
			"If it comes back, look for `genCA`, `randAlphaNum` or `now` in the templates: pin that value through the chart's values, " +
			"or turn the provider's manifest experiment off through `spec.nondeterminism.fallbackVars`.",
	},
	{
		cause: HelmSetType, section: "helmsettype",
		match: func(e evidence) bool {
			return e.class == PlanChanged && e.pathStartsWith("set", "set_sensitive") && (e.ofType("helm_release") || strings.Contains(e.unsafeText, `"type":cty.`))
		},
		advice: "A `{attribute}` block changed once its value was known. Set `type` (`\"string\"` or `\"auto\"`) in each such block, " +
			"and quote interpolated values, as in `value = \"${var.x}\"`.",
	},
	{
		cause: FileChanged, section: "filechanged",
		match: func(e evidence) bool {
			return strings.Contains(e.function, "file") && !strings.HasPrefix(e.function, "provider::") ||
				e.class == PlanChanged && e.pathStartsWith("source_code_hash", "source_hash", "detect_md5hash", "content_md5")
		},
		advice: "A file that the module reads changed between plan and apply, often because the apply itself writes it. " +
			"Commit the file as it ends up, build it before the run, or pass the content through a resource's attribute instead of the disk.",
	},
	{
		cause: ImpureFunction, section: "impurefunction",
		match: func(e evidence) bool { return e.sentence == sentenceFunction },
		advice: "A function gave another result at apply than at plan for the same arguments. " +
			"Keep its first result in a `terraform_data` with `ignore_changes = [input]`, or use a data source, and tell the provider's authors.",
	},
	{
		cause: ReadAfterWrite, section: "readafterwrite",
		match: func(e evidence) bool { return e.sentence == sentenceRootAbsent },
		advice: "The provider could not read the object back after writing it, often because the API lags. It probably exists, untracked. " +
			"If so, add this block with its id; if not, approve the plan that creates it.{import}",
	},
	{
		cause: UnknownAfterApply, section: "unknownafterapply",
		match: func(e evidence) bool { return e.sentence == sentenceUnknownResult },
		advice: "The provider left `{attribute}` unknown after the apply, so it was saved as null. A refresh usually fills it in. " +
			"If it comes back, set the attribute yourself where it is optional, or upgrade the provider.",
	},
	{
		cause: DeleteIgnored, section: "deleteignored",
		match: func(e evidence) bool { return e.sentence == sentenceStillExists },
		advice: "The provider still returned the object after deleting it. Check whether it is gone. " +
			"If it is, drop it from the state with a `removed` block; if not, look for deletion protection.",
	},
	{
		cause: IdentityChanged, section: "identitychanged",
		match: func(e evidence) bool { return e.sentence == sentenceIdentity },
		advice: "The provider returned a missing, invalid or changed resource identity. Upgrade the provider or pin the last version that worked. " +
			"If the object was renamed or moved outside the module, forget it with a `removed` block and import it again.",
	},
	{
		cause: WrongType, section: "wrongtype",
		match: func(e evidence) bool { return strings.HasPrefix(e.unsafeText, "wrong final value type") },
		advice: "`{attribute}` came back with other fields than planned. In a `kubernetes_manifest`, something else writes under a field that has no schema " +
			"(`x-kubernetes-preserve-unknown-fields`): add those fields to the manifest, remove them from the object, or give the CRD a schema there.",
	},
	{
		cause: DefaultTags, section: "defaulttags",
		match: func(e evidence) bool { return e.class == PlanChanged && e.pathStartsWith("tags_all") },
		advice: "A tag was unknown at plan, or is set both in `default_tags` and on the resource. " +
			"Set each tag in one place, keep `timestamp()` out of tags, and use version 5 or later of the AWS provider.",
	},
	{
		cause: DynamicBlockGrew, section: "dynamicblockgrew",
		match: func(e evidence) bool {
			return e.class == PlanChanged && (strings.HasPrefix(e.unsafeText, "block set length changed") ||
				strings.HasPrefix(e.unsafeText, "block count changed") && !strings.Contains(e.unsafeText, " to 0.") ||
				strings.HasPrefix(e.unsafeText, "planned set element cty.ObjectVal(") && strings.Contains(e.unsafeText, ":cty.UnknownVal("))
		},
		advice: "The `{attribute}` blocks were not all known at plan, usually because a `dynamic` block iterates over a data source read during the apply. " +
			"Give its `for_each` a value known at plan, or take `depends_on` off that data source.",
	},
	{
		cause: NameBecameLink, section: "namebecamelink",
		match: func(e evidence) bool {
			return e.wasText != "" && e.nowText != "" &&
				(strings.HasSuffix(e.nowText, "/"+e.wasText) || strings.HasSuffix(e.wasText, "/"+e.nowText))
		},
		advice: "`{attribute}` is a short name in one place and a full link in the other. Refer to the other resource's `self_link` or `id` instead of its `name`.",
	},
	{
		cause: EmptyBecameNull, section: "emptybecamenull",
		match:  func(e evidence) bool { return emptyLiteral(e.was) != "" && e.now == "null" },
		advice: "`{attribute} = {empty}` comes back null: write `null` or leave it out.",
	},
	{
		cause: NullBecameEmpty, section: "nullbecameempty",
		match:  func(e evidence) bool { return e.was == "null" && emptyLiteral(e.now) != "" },
		advice: "`{attribute}` is not set but comes back empty: write `{attribute} = {empty}`.",
	},
	{
		cause: QuantityNormalized, section: "quantitynormalized",
		match: func(e evidence) bool { return sameQuantity(e.wasText, e.nowText) },
		advice: "The API stores the quantity in `{attribute}` in its canonical form. Write it as the API shows it: a whole number with the largest unit that fits. " +
			"In a `kubernetes_manifest` you can also list the field in `computed_fields`.",
	},
	{
		cause: TextNormalized, section: "textnormalized",
		match: func(e evidence) bool {
			return e.wasText != "" && strings.EqualFold(strings.Trim(e.wasText, " \n/."), strings.Trim(e.nowText, " \n/."))
		},
		advice: "`{attribute}` comes back with other letter case, or another slash, dot or white space at its ends. Write it as the API returns it.",
	},
}

// evidence is what a cause is matched against. It contains attribute values, so it never leaves this package.
type evidence struct {
	*message
	// was and now are the two sides of "was V, but now V": values in Go syntax, or "null".
	was, now string
	// wasText and nowText are their contents, where they are strings.
	wasText, nowText string
}

func evidenceOf(m *message) evidence {
	e := evidence{message: m}
	c := cursor{text: m.unsafeText}
	if c.accept("was") {
		e.was, e.wasText = consumeValue(&c)
		if c.accept(", but now") {
			e.now, e.nowText = consumeValue(&c)
		}
	}
	return e
}

// consumeValue reads one side of "was V, but now V". It returns the value in Go syntax and, if the value is a string,
// also its content.
func consumeValue(c *cursor) (dump, text string) {
	c.skipSpace()
	start := *c
	_ = c.value() || c.literal("null")
	dump = c.text[start.pos:c.pos]
	if start.literal("cty.StringVal(") {
		text, _ = start.unquote()
	}
	return dump, text
}

func (e evidence) cause() Cause {
	for _, entry := range catalogue {
		if entry.match(e) {
			return entry.cause
		}
	}
	return ""
}

func (e evidence) ofType(resourceType string) bool {
	return strings.HasPrefix(resourceOf(e.address), resourceType+".")
}

// pathStartsWith reports whether the path starts at one of the top-level attributes.
func (e evidence) pathStartsWith(attributes ...string) bool {
	c := cursor{text: strings.TrimPrefix(e.path, ".")}
	return c.name() && slices.Contains(attributes, c.text[:c.pos])
}

// emptyLiteral turns an empty value in Go syntax into HCL, such as {}. It returns "" for a value that is not empty.
func emptyLiteral(dump string) string {
	constructor, _, _ := strings.Cut(dump, "(")
	switch {
	case dump == `cty.StringVal("")`:
		return `""`
	case constructor == "cty.MapValEmpty", constructor == "cty.EmptyObjectVal":
		return "{}"
	case constructor == "cty.ListValEmpty", constructor == "cty.SetValEmpty", constructor == "cty.EmptyTupleVal":
		return "[]"
	}
	return ""
}

var (
	quantitySyntax = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?|\.\d{1,20})([A-Za-z]{0,2})$`)
	quantityUnits  = map[string]*big.Rat{
		"": big.NewRat(1, 1), "m": big.NewRat(1, 1e3),
		"k": big.NewRat(1e3, 1), "M": big.NewRat(1e6, 1), "G": big.NewRat(1e9, 1), "T": big.NewRat(1e12, 1), "P": big.NewRat(1e15, 1),
		"Ki": big.NewRat(1<<10, 1), "Mi": big.NewRat(1<<20, 1), "Gi": big.NewRat(1<<30, 1), "Ti": big.NewRat(1<<40, 1), "Pi": big.NewRat(1<<50, 1),
	}
)

// sameQuantity reports whether a and b spell the same Kubernetes quantity.
func sameQuantity(a, b string) bool {
	x, y := quantity(a), quantity(b)
	return x != nil && y != nil && x.Cmp(y) == 0
}

func quantity(s string) *big.Rat {
	match := quantitySyntax.FindStringSubmatch(s)
	if match == nil || quantityUnits[match[2]] == nil {
		return nil
	}
	number, ok := new(big.Rat).SetString(match[1])
	if !ok {
		return nil
	}
	return number.Mul(number, quantityUnits[match[2]])
}
