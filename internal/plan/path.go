package plan

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
	// pathStep matches an attribute's name, an index or a quoted key.
	pathStep = regexp.MustCompile(`^(?:\.([^.\[]+)|(\[\d+\])|\[("(?:[^"\\]|\\.)*")\])`)
)

// Step returns the part of a path that leads to an attribute or a map's key: .name if it looks like an identifier,
// and else ["key"]. A plan's JSON does not tell maps from objects, so both are written alike.
func Step(key string) string {
	if identifier.MatchString(key) {
		return "." + key
	}
	return "[" + strconv.Quote(key) + "]"
}

// Canonical rewrites a diagnostic's path in the spelling of Field.Path, so that Within can compare the two. It ends
// the path before a step that names no single place, such as the [...] of a set's element. A Field can cover more
// than the diagnostic names, as a sensitive map does, so either path may lie within the other.
func Canonical(path string) string {
	if path != "" && path[0] != '.' && path[0] != '[' {
		path = "." + path
	}
	var out strings.Builder
	for {
		match := pathStep.FindStringSubmatch(path)
		switch {
		case match == nil:
			return out.String()
		case match[1] != "":
			out.WriteString(Step(match[1]))
		case match[2] != "":
			out.WriteString(match[2])
		default:
			key, err := strconv.Unquote(match[3])
			if err != nil {
				return out.String()
			}
			out.WriteString(Step(key))
		}
		path = path[len(match[0]):]
	}
}
