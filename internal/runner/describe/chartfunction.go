package describe

import (
	"cmp"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/driftsafe/driftsafe/internal/plan"
)

// nameFunctions says, for each unstable field of a manifest, which template function probably makes it differ.
func nameFunctions(fields []plan.Field, first, second release) {
	templates := sync.OnceValue(func() chart { return readChart(second.chart) })
	for i, field := range fields {
		if !field.Unstable || field.Rendered == nil {
			continue
		}
		a, b := first.samples[field.Path], second.samples[field.Path]
		a, b = cmp.Or(a, b), cmp.Or(b, a)
		rendered := *field.Rendered
		kind, _, _ := strings.Cut(rendered.Object, "/")
		rendered.Function = templates().function(kind, b.key, guessFunction(a, b))
		fields[i].Rendered = &rendered
	}
}

// functionHint is a pattern that suggests a template function. It matches either the function's results or the keys
// that they are usually stored under.
type functionHint struct {
	pattern  *regexp.Regexp
	function string
}

var (
	valueHints = []functionHint{
		{regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}`), "uuidv4"},
		{regexp.MustCompile(`:\$2[aby]\$\d\d\$`), "htpasswd"},
		{regexp.MustCompile(`\$2[aby]\$\d\d\$`), "bcrypt"},
		{regexp.MustCompile(`^[12]\d{9}(\d{3}){0,3}$|^20\d{6}\W?\d{6}$|\d\d:\d\d:\d\d`), "now"},
	}
	// keyHints also work for a Secret's data, whose values the provider replaces with hashes.
	keyHints = []functionHint{
		{regexp.MustCompile(`(?i)^ca([._-]|bundle|cert|key|$)`), "genCA"},
		{regexp.MustCompile(`(?i)\.(crt|pem)$|^tls[._-]|cert`), "genSelfSignedCert"},
		{regexp.MustCompile(`(?i)\.key$|private.?key`), "genPrivateKey"},
		{regexp.MustCompile(`(?i)htpasswd|^auth$`), "htpasswd"},
		{regexp.MustCompile(`(?i)uuid`), "uuidv4"},
		{regexp.MustCompile(`(?i)passw|secret|token|cookie|salt|key$|rollme`), "randAlphaNum"},
		{regexp.MustCompile(`(?i)time|date|restartedAt`), "now"},
	}
	alphanumeric = regexp.MustCompile(`^[A-Za-z0-9]+$`)
	checksum     = regexp.MustCompile(`^[0-9a-f]{40,}$`)
)

// guessFunction guesses the template function from two of its results. It returns "" if it has no guess.
func guessFunction(a, b sample) string {
	for _, c := range valueHints {
		if c.pattern.MatchString(a.value) && c.pattern.MatchString(b.value) {
			return c.function
		}
	}
	if checksum.MatchString(b.value) {
		return ""
	}
	for _, c := range keyHints {
		if c.pattern.MatchString(b.key) {
			return c.function
		}
	}
	if len(a.value) == len(b.value) && alphanumeric.MatchString(a.value+b.value) {
		return "randAlphaNum"
	}
	return ""
}

// chart is the texts of a chart's templates, without their comments.
type chart []string

// maxTemplateBytes bounds the files that are searched.
const maxTemplateBytes = 1 << 20

var (
	templateComment  = regexp.MustCompile(`(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}`)
	templateAction   = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	templateString   = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	templateVariable = regexp.MustCompile(`\$\w+`)
	unstableCall     = regexp.MustCompile(`[\s({|=](gen(?:CA|SelfSignedCert|SignedCert)(?:WithKey)?|genPrivateKey|` +
		`rand(?:AlphaNum|Alpha|Numeric|Ascii|Bytes|Int)|uuidv4|now|ago|htpasswd|bcrypt|encryptAES|shuffle)\b`)
)

// readChart returns the templates of a local chart and its unpacked subcharts. It ignores errors, since the templates
// are only used for a hint.
func readChart(dir string) chart {
	if dir == "" {
		return nil
	}
	var templates chart
	files := os.DirFS(dir)
	_ = fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !strings.Contains("/"+path, "/templates/") {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Size() > maxTemplateBytes {
			return err
		}
		source, err := fs.ReadFile(files, path)
		templates = append(templates, templateComment.ReplaceAllString(string(source), ""))
		return err
	})
	return templates
}

// function returns the template function that produces the value of a key, in an object of a kind. It looks on the
// key's own line first, then in the same template, and then in the whole chart. If it finds several functions, it
// prefers guessed.
func (c chart) function(kind, key, guessed string) string {
	declares := regexp.MustCompile(`(?m)^kind:\s*["']?` + regexp.QuoteMeta(kind) + `\b`)
	assigns := regexp.MustCompile(`(?m)^[\s-]*["']?` + regexp.QuoteMeta(key) + `["']?:.*`)
	var onLine, inTemplate, inChart []string
	for _, template := range c {
		all := calls(template)
		inChart = append(inChart, all...)
		if len(all) == 0 || !declares.MatchString(template) {
			continue
		}
		for _, line := range assigns.FindAllString(template, -1) {
			onLine = append(onLine, callsBehind(template, line)...)
			inTemplate = append(inTemplate, all...)
		}
	}
	for _, candidates := range [][]string{onLine, inTemplate, inChart} {
		if slices.Contains(candidates, guessed) {
			break
		}
		if len(candidates) > 0 {
			return candidates[0]
		}
	}
	return guessed
}

// callsBehind returns the functions that a line calls. If it calls none, it returns those that set the variables on the
// line.
func callsBehind(template, line string) []string {
	if direct := calls(line); len(direct) > 0 {
		return direct
	}
	var found []string
	for _, variable := range templateVariable.FindAllString(line, -1) {
		assignment := regexp.MustCompile(`\{\{-?\s*` + regexp.QuoteMeta(variable) + `\s*:?=.*`)
		found = append(found, calls(strings.Join(assignment.FindAllString(template, -1), "\n"))...)
	}
	return found
}

func calls(template string) []string {
	var names []string
	for _, action := range templateAction.FindAllString(template, -1) {
		for _, call := range unstableCall.FindAllStringSubmatch(templateString.ReplaceAllString(action, `""`), -1) {
			names = append(names, call[1])
		}
	}
	return names
}
