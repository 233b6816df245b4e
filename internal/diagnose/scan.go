package diagnose

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of Scan.
const (
	maxLine     = 64 << 20
	maxFindings = 50_000
)

// Scan returns the inconsistencies in a log, each once, in the order of Dedupe.
// The log may mix -json and human-readable output, with boxes, colours, a
// prefix on each line, and the lines of TF_LOG in between. Scan keeps one line
// in memory at a time. It fails on a line over 64 MiB, or on more than 50,000
// distinct findings.
func Scan(r io.Reader) ([]Finding, error) {
	found := findingSet{}
	text := textReader{emit: found.add}
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, maxReadBytes), maxLine)
	lines.Split(splitLines())
	for lines.Scan() {
		if d, ok := jsonDiagnostic(lines.Bytes()); ok {
			found.add(d)
		} else {
			text.feed(lines.Bytes())
		}
		if len(found) > maxFindings {
			return nil, fmt.Errorf("the log has more than %d distinct findings: pass the part for one run", maxFindings)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("the log has a line over %d MiB: shorten it, for example with cut -c -100000", maxLine>>20)
	} else if err != nil {
		return nil, fmt.Errorf("reading the log: %w", err)
	}
	text.flush()
	return found.list(), nil
}

// splitLines ends a line at LF, at CRLF, or at the lone CR of a terminal.
// Unlike bufio.ScanLines it does not search a line from its start after every
// read, which takes quadratic time on a long one.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if i := bytes.IndexAny(data[searched:], "\r\n"); i >= 0 {
			end = searched + i
		}
		rest := bytes.TrimLeft(data[end:], "\r")
		if len(data) == 0 || len(rest) == 0 && !atEOF {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		return len(data) - len(bytes.TrimPrefix(rest, []byte("\n"))), data[:end], nil
	}
}

type findingKey struct {
	class         Class
	address, path string
}

type findingSet map[findingKey]Finding

func (s findingSet) add(d Diagnostic) {
	m, ok := parseInconsistency(d, nil)
	if !ok {
		return
	}
	f := m.finding()
	key := findingKey{f.Class, f.Address, f.Path}
	if old, seen := s[key]; !seen || f.Cause > old.Cause {
		s[key] = f
	}
}

// list returns the findings in order. Wrappers such as Terragrunt repeat an error's summary without its details, so a
// finding with no address, path or cause is left out if the log has a better one.
func (s findingSet) list() []Finding {
	findings := Dedupe(slices.Collect(maps.Values(s)))
	isBare := func(f Finding) bool { return f.Address == "" && f.Path == "" && f.Cause == "" }
	if slices.ContainsFunc(findings, func(f Finding) bool { return !isBare(f) }) {
		return slices.DeleteFunc(findings, isBare)
	}
	return findings
}

// jsonDiagnostic decodes a line of -json output. It ignores any prefix before the JSON.
func jsonDiagnostic(line []byte) (Diagnostic, bool) {
	start := bytes.Index(line[:min(len(line), maxPrefix)], []byte(`{"`))
	if start < 0 || !bytes.Contains(line, []byte(`"diagnostic"`)) {
		return Diagnostic{}, false
	}
	var event struct {
		Diagnostic *struct {
			Severity, Address string
			Summary, Detail   clippedString
		}
	}
	end := max(start, bytes.LastIndexByte(line, '}')+1)
	if err := json.Unmarshal(line[start:end], &event); err != nil || event.Diagnostic == nil {
		return Diagnostic{}, false
	}
	d := event.Diagnostic
	return Diagnostic{Severity: d.Severity, Summary: string(d.Summary), Detail: string(d.Detail), Address: d.Address}, true
}

// clippedString decodes the start of a JSON string, so that a manifest of
// many megabytes is never copied.
type clippedString string

// UnmarshalJSON implements json.Unmarshaler.
func (s *clippedString) UnmarshalJSON(data []byte) error {
	if len(data) > maxReadBytes {
		end := maxReadBytes
		const longestEscape = len(`\u0000`)
		for end > longestEscape && bytes.IndexByte(data[end-longestEscape:end], '\\') >= 0 {
			end--
		}
		data = append(data[:end:end], '"')
	}
	return json.Unmarshal(data, (*string)(s))
}
