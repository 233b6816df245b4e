package diagnose

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxKept is how much of a line or a diagnostic is read. Class, address
	// and path all come before the values that make a message long.
	maxKept = 64 << 10
	// maxOpen is how many diagnostics may be interleaved in a log.
	maxOpen = 32
	// maxPrefix is how far into a line a diagnostic's heading may start.
	maxPrefix = 1024
)

// Parse returns the errors and warnings in the engines' human-readable output,
// for the commands that have no -json. Source snippets are left out.
func Parse(text string) []Diagnostic {
	var ds []Diagnostic
	r := textReader{emit: func(d Diagnostic) { ds = append(ds, d) }}
	for line := range bytes.Lines([]byte(strings.TrimPrefix(text, "\ufeff"))) {
		r.feed(line)
	}
	r.flush()
	return ds
}

// textReader gathers diagnostics from lines of human-readable output. Whatever
// stands before "Error:" in a heading (a timestamp, a Terragrunt unit, the side
// of a box) is expected before each of that diagnostic's other lines too. So
// it needs no list of log formats, and tells interleaved streams apart.
type textReader struct {
	emit func(Diagnostic)
	open []*block
}

// block is a diagnostic whose lines are still arriving.
type block struct {
	prefix, severity, summary string
	lines                     []string
	size                      int
	// confirmed is set once the prefix was seen again.
	confirmed bool
	// quoting holds during an inconsistency's first sentence, which quotes
	// values, and inQuote while a quoted string is open at the end of a line.
	quoting, inQuote bool
}

const timestamp = `\[?\d[\d/:.,T+-]{6,}Z?\]?`

var (
	colour       = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	leadingTimes = regexp.MustCompile(`^(?:` + timestamp + `\s*)+`)
	// noise matches TF_LOG's lines and the progress lines of standard output.
	noise = regexp.MustCompile(`^(?:(?:` + timestamp + ` +)*\[(?:TRACE|DEBUG|INFO|WARN|ERROR)\]|` +
		`\S+: (?:Still \w+|Creating|Modifying|Destroying|Reading|Refreshing state)\.\.\.|\S+: \w+ complete after )`)
)

func (r *textReader) feed(raw []byte) {
	clipped := len(raw) > maxKept
	raw = raw[:min(len(raw), maxKept)]
	if len(r.open) == 0 && !bytes.Contains(raw, []byte("Error:")) && !bytes.Contains(raw, []byte("Warning:")) {
		return
	}
	line := strings.TrimSpace(plain(string(raw)))
	owner, body := r.ownerOf(line)
	if owner != nil && owner.inQuote && !isBoxEdge(line) {
		r.add(owner, body, clipped)
		return
	}
	if b, ok := heading(line); ok {
		r.start(b, owner, body)
		return
	}
	switch {
	case isBoxEdge(line):
		r.closeBox(line)
	case owner != nil:
		r.add(owner, body, clipped)
	}
}

// plain removes colours, and undoes the no-break spaces of a web page.
func plain(line string) string {
	if strings.IndexByte(line, '\x1b') >= 0 {
		line = colour.ReplaceAllLiteralString(line, "")
	}
	return strings.ReplaceAll(line, "\u00a0", " ")
}

func isBoxEdge(line string) bool {
	return strings.HasSuffix(line, "╷") || strings.HasSuffix(line, "╵")
}

// closeBox ends the diagnostic of the stream in which the edge of a box appears.
func (r *textReader) closeBox(edge string) {
	side := edge[:len(edge)-len("╵")] + "│"
	for _, b := range r.open {
		if rest, ok := cutPrefixLike(side, b.prefix); ok && (rest == "" || rest == "│") {
			r.close(b)
			return
		}
	}
}

// ownerOf returns the open diagnostic with the longest prefix that fits the
// line, and the line without it.
func (r *textReader) ownerOf(line string) (owner *block, body string) {
	for _, b := range r.open {
		if rest, ok := cutPrefixLike(line, b.prefix); ok && (owner == nil || len(rest) <= len(body)) {
			owner, body = b, rest
		}
	}
	if len(r.open) == 0 {
		return nil, ""
	}
	// Some CI systems mark the heading alone, so that its prefix never recurs.
	last := r.open[len(r.open)-1]
	if owner != last && !last.confirmed && (owner == nil || owner.prefix == "") {
		if _, inside, boxed := strings.Cut(line, "│"); boxed {
			return last, strings.TrimSpace(inside)
		}
		return last, leadingTimes.ReplaceAllLiteralString(line, "")
	}
	if owner != nil && !isNoise(body) {
		owner.confirmed = true
	}
	return owner, body
}

// cutPrefixLike removes from line a prefix that equals model but for its
// spacing and its numbers. Digits that end a word, as in app2, must be equal.
func cutPrefixLike(line, model string) (string, bool) {
	const digits = "0123456789"
	inWord := false
	for model != "" {
		switch ch := model[0]; {
		case ch == ' ' || ch == '\t':
			model, line, inWord = model[1:], strings.TrimLeft(line, " \t"), false
		case isDigit(ch) && !inWord:
			if line == "" || !isDigit(line[0]) {
				return "", false
			}
			model, line = strings.TrimLeft(model, digits), strings.TrimLeft(line, digits)
		case line == "" || line[0] != ch:
			return "", false
		default:
			inWord = ch >= 'a' && ch <= 'z' || inWord && (isDigit(ch) || ch == '-' || ch == '_')
			model, line = model[1:], line[1:]
		}
	}
	return strings.TrimSpace(line), true
}

func isDigit(ch byte) bool { return ch >= '0' && ch <= '9' }

func isNoise(body string) bool {
	return (strings.Contains(body, "] ") || strings.Contains(body, "...") || strings.Contains(body, " complete after ")) && noise.MatchString(body)
}

// heading recognises the first line of a diagnostic.
func heading(line string) (*block, bool) {
	head := line[:min(len(line), maxPrefix)]
	severity, marker := SeverityError, "Error: "
	at := strings.Index(head, marker)
	if warning := strings.Index(head, "Warning: "); warning >= 0 && (at < 0 || warning < at) {
		severity, marker, at = SeverityWarning, "Warning: ", warning
	}
	if at < 0 || endsInQuote(line[:at], false) {
		return nil, false
	}
	summary := strings.TrimSpace(line[at+len(marker):])
	// A wrapper may report the engine's error as its own.
	if inner, wrapped := strings.CutPrefix(strings.TrimLeft(summary, "│ "), "Error: "); wrapped {
		summary = inner
	}
	_, known := familyOf(&cursor{text: summary})
	b := &block{prefix: strings.TrimSpace(line[:at]), severity: severity, summary: summary, quoting: known}
	b.inQuote = known && endsInQuote(summary, false)
	return b, true
}

// start opens b, unless its heading is only a phrase in the text of owner.
func (r *textReader) start(b, owner *block, body string) {
	leads := strings.HasPrefix(body, "Error: ") || strings.HasPrefix(body, "Warning: ")
	switch {
	case owner != nil && leads:
		r.close(owner)
	case b.quoting:
	case isNoise(b.prefix + " "):
		return
	case owner != nil && (owner.prefix != "" && owner.confirmed || !strings.ContainsAny(b.prefix, "│:")):
		r.add(owner, body, false)
		return
	}
	if len(r.open) == maxOpen {
		r.close(r.open[0])
	}
	r.open = append(r.open, b)
}

func (r *textReader) add(b *block, body string, clipped bool) {
	if isNoise(body) {
		return
	}
	if b.quoting {
		b.inQuote = body != "" && !clipped && endsInQuote(body, b.inQuote)
		b.quoting = !clipped && (b.inQuote || !strings.HasSuffix(body, "."))
	}
	if b.size < maxKept {
		b.lines = append(b.lines, body)
		b.size += len(body) + 1
	} else if !b.quoting {
		r.close(b)
	}
}

// endsInQuote reports whether a quoted string is open at the end of s.
func endsInQuote(s string, open bool) bool {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			open = !open
		}
	}
	return open
}

func (r *textReader) close(b *block) {
	r.open = slices.DeleteFunc(r.open, func(other *block) bool { return other == b })
	r.emit(b.diagnostic())
}

func (r *textReader) flush() {
	for len(r.open) > 0 {
		r.close(r.open[0])
	}
}

var (
	sourceLine  = regexp.MustCompile(`^on (.+?) line (\d+)(?:, in (.+))?:$`)
	snippetLine = regexp.MustCompile(`^(?:\d+:|[├│|]|\(source code not available\))`)
)

// diagnostic splits the lines at the source reference, if there is one: before
// it is the rest of the summary, and after its snippet the detail.
func (b *block) diagnostic() Diagnostic {
	d := Diagnostic{Severity: b.severity, Summary: b.summary}
	detail := b.lines
	if at, source := findSource(b.lines); source != nil {
		d.Range = &Range{Filename: source[1]}
		if line, err := strconv.Atoi(source[2]); err == nil {
			d.Range.Start.Line, d.Range.End.Line = line, line
		}
		if source[3] != "" {
			d.Snippet = &Snippet{Context: source[3]}
		}
		before := b.lines[:at]
		if at > 0 {
			if address, ok := strings.CutPrefix(before[at-1], "with "); ok && strings.HasSuffix(address, ",") {
				d.Address, before = strings.TrimSuffix(address, ","), before[:at-1]
			}
		}
		d.Summary = strings.TrimSpace(d.Summary + "\n" + strings.Join(before, "\n"))
		for detail = b.lines[at+1:]; len(detail) > 0 && snippetLine.MatchString(detail[0]); {
			detail = detail[1:]
		}
	}
	d.Detail = strings.TrimSpace(strings.Join(detail, "\n"))
	return d
}

func findSource(lines []string) (int, []string) {
	for i, line := range lines {
		if strings.HasPrefix(line, "on ") {
			if source := sourceLine.FindStringSubmatch(line); source != nil {
				return i, source
			}
		}
	}
	return 0, nil
}
