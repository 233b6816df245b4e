package diagnose

import (
	"regexp"
	"strings"
)

const (
	digits    = "0123456789"
	timestamp = `\[?\d[\d/:.,T+-]{6,}Z?\]?`
)

var (
	logPrefix = regexp.MustCompile(`^(?:[^"│]*│|(?:` + timestamp + `\s*)*)`)
	// noise matches TF_LOG's lines and the progress lines of standard output.
	noise = regexp.MustCompile(`^(?:(?:` + timestamp + ` +)*\[(?:TRACE|DEBUG|INFO|WARN|ERROR)\]|` +
		`\S+: (?:Still \w+|Creating|Modifying|Destroying|Reading|Refreshing state)\.\.\.|\S+: \w+ complete after )`)
)

// logPrefixOf returns what a log adds to the start of a line: timestamps, or the left border of the box that the
// engines draw around a diagnostic.
func logPrefixOf(line string) string { return logPrefix.FindString(line[:min(len(line), maxPrefix)]) }

// isNoise reports whether a line is a JSON event, a debug line or a progress line. These can appear in the middle of
// a diagnostic, and are not part of it.
func isNoise(body string) bool {
	if strings.HasPrefix(body, `{"@`) {
		return true
	}
	head := body[:min(len(body), maxPrefix)]
	return (strings.Contains(head, "] ") || strings.Contains(head, "...") || strings.Contains(head, " complete after ")) && noise.MatchString(head)
}

func isBoxEdge(line string) bool {
	return strings.HasSuffix(line, "╷") || strings.HasSuffix(line, "╵")
}

// removeColours removes colour codes, even if they lost their escape character when the log was pasted. It also turns
// the no-break spaces of a web page into spaces.
func removeColours(line string) string {
	line = strings.ReplaceAll(line, "\u00a0", " ")
	if !strings.Contains(line, "\x1b") && !strings.Contains(line, "[0m") {
		return line
	}
	var out strings.Builder
	out.Grow(len(line))
	for {
		before, after, found := strings.Cut(line, "[")
		if !found {
			out.WriteString(line)
			return out.String()
		}
		before, escaped := strings.CutSuffix(before, "\x1b")
		out.WriteString(before)
		command := strings.TrimLeft(after, digits+";")
		if command != "" && (escaped || command[0] == 'm' && command != after) {
			line = command[1:]
		} else {
			out.WriteByte('[')
			line = after
		}
	}
}

// cutSimilarPrefix removes a prefix from line that looks like model. Spacing and numbers may differ, as they do in
// timestamps. Digits that are part of a name, as in app2, must be equal.
func cutSimilarPrefix(line, model string) (string, bool) {
	inName, inNumber := false, false
	for model != "" {
		switch ch := model[0]; {
		case ch == ' ' || ch == '\t':
			model, line = model[1:], strings.TrimLeft(line, " \t")
			inName, inNumber = false, false
		case isDigit(ch) && !inName:
			if line == "" || !isDigit(line[0]) {
				return "", false
			}
			model, line, inNumber = skipDigits(model), skipDigits(line), true
		case line == "" || line[0] != ch:
			return "", false
		default:
			letter := ch >= 'a' && ch <= 'z'
			inName = letter && !inNumber || inName && (isDigit(ch) || ch == '-' || ch == '_')
			inNumber = inNumber && letter
			model, line = model[1:], line[1:]
		}
	}
	return strings.TrimSpace(line), true
}

func isDigit(ch byte) bool { return ch >= '0' && ch <= '9' }

func skipDigits(s string) string {
	for s != "" && isDigit(s[0]) {
		s = s[1:]
	}
	return s
}

// endsInQuote reports whether s ends inside a quoted string. The argument open says whether s starts inside one.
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
