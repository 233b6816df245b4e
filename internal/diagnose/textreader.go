package diagnose

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxReadBytes is how much of a line or a diagnostic is read. Class, address
	// and path all come before the values that make a message long.
	maxReadBytes = 64 << 10
	// maxOpenBlocks is how many diagnostics may be interleaved in a log.
	maxOpenBlocks = 32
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

// textReader collects diagnostics from lines of human-readable output. The text before "Error:" in a diagnostic's
// first line is its prefix: for example a timestamp, a Terragrunt unit or the border of a box. The reader expects the
// same prefix on the diagnostic's other lines. This way it needs no list of log formats, and it can separate the
// output of programs that write to one log at the same time.
type textReader struct {
	emit func(Diagnostic)
	open []*block
}

// block is a diagnostic whose lines are still arriving.
type block struct {
	prefix, severity, summary string
	lines                     []string
	size                      int
	// confirmed is true once a second line with the same prefix has been seen.
	confirmed bool
	// inFirstSentence is true during the first sentence of an inconsistency, which may quote values.
	// inQuote is true while the last line ended inside a quoted string.
	inFirstSentence, inQuote bool
}

func (r *textReader) feed(raw []byte) {
	clipped := len(raw) > maxReadBytes
	raw = raw[:min(len(raw), maxReadBytes)]
	if len(r.open) == 0 && !bytes.Contains(raw, []byte("Error:")) && !bytes.Contains(raw, []byte("Warning:")) {
		return
	}
	line := strings.TrimSpace(removeColours(string(raw)))
	owner, body, fits := r.ownerOf(line)
	confirms := fits && !owner.confirmed && !isNoise(body)
	switch {
	case isBoxEdge(line):
		r.closeBox(line)
		return
	case owner == nil || !owner.inQuote || confirms && len(owner.lines) > 0:
		if b, ok := parseHeading(line); ok && r.start(b, owner, body, fits) {
			return
		}
	}
	if confirms {
		// The prefix does recur. So the earlier lines without it were a wrong guess, and belong to other output.
		owner.resetLines()
		owner.confirmed = true
	}
	if owner != nil {
		r.add(owner, body, clipped)
	}
}

// closeBox ends the open diagnostic that has the same prefix as a line with the top or bottom edge of a box.
func (r *textReader) closeBox(edge string) {
	side := edge[:len(edge)-len("╵")] + "│"
	for _, b := range r.open {
		if rest, ok := cutSimilarPrefix(side, b.prefix); ok && (rest == "" || rest == "│") {
			r.close(b)
			return
		}
	}
}

// ownerOf finds the open diagnostic that a line belongs to, which is the one with the longest matching prefix. The
// body is the line without that prefix. If no prefix matches, ownerOf may guess the newest diagnostic, and fits is
// then false. It also sets the newest diagnostic's prefix, if its first line had none.
func (r *textReader) ownerOf(line string) (owner *block, body string, fits bool) {
	if len(r.open) == 0 {
		return nil, "", false
	}
	last := r.open[len(r.open)-1]
	// Someone who copies a log from "Error:" onwards loses the prefix of the first line only.
	if last.prefix == "" && len(last.lines) == 0 && !isNoise(line) {
		last.prefix = logPrefixOf(line)
	}
	for _, b := range r.open {
		// Text inside quotes may start like another stream's prefix.
		if rest, ok := cutSimilarPrefix(line, b.prefix); ok && (owner == nil || len(rest) <= len(body) || b.inQuote && b.confirmed) {
			owner, body = b, rest
		}
	}
	// Some CI systems add a prefix to the first line only, so no later line has it.
	if owner != last && !last.confirmed && (owner == nil || owner.prefix == "") {
		return last, strings.TrimSpace(line[len(logPrefixOf(line)):]), false
	}
	return owner, body, owner != nil
}

// resetLines drops all lines except the heading.
func (b *block) resetLines() {
	_, b.inFirstSentence = consumeKnownSummary(&cursor{text: b.summary})
	b.lines, b.size, b.inQuote = nil, 0, b.inFirstSentence && endsInQuote(b.summary, false)
}

// parseHeading starts a block if the line is the first of a diagnostic.
func parseHeading(line string) (*block, bool) {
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
	b := &block{prefix: strings.TrimSpace(line[:at]), severity: severity, summary: summary}
	b.resetLines()
	return b, true
}

// start adds b to the open diagnostics. It returns false, and adds nothing, if "Error:" or "Warning:" was only part
// of some other text.
func (r *textReader) start(b, owner *block, body string, fits bool) bool {
	switch {
	case fits && (strings.HasPrefix(body, "Error: ") || strings.HasPrefix(body, "Warning: ")):
		r.close(owner)
	case b.inFirstSentence: // An inconsistency's heading counts after any prefix.
	case isNoise(b.prefix + " "), fits && (owner.prefix != "" || !strings.ContainsAny(b.prefix, "│:")):
		return false
	}
	if len(r.open) == maxOpenBlocks {
		r.close(r.open[0])
	}
	r.open = append(r.open, b)
	return true
}

func (r *textReader) add(b *block, body string, clipped bool) {
	if isNoise(body) {
		return
	}
	if b.inFirstSentence {
		b.inQuote = body != "" && !clipped && endsInQuote(body, b.inQuote)
		b.inFirstSentence = !clipped && (b.inQuote || !strings.HasSuffix(body, "."))
	}
	if b.size < maxReadBytes {
		b.lines = append(b.lines, body)
		b.size += len(body) + 1
	} else if !b.inFirstSentence {
		r.close(b)
	}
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

// diagnostic builds the Diagnostic from the block's lines. If there is a line "on FILE line N", the lines before it
// continue the summary. The source snippet follows it, and then the detail.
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
