package diagnose

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// cursor reads a message from left to right. To "consume" text is to move past it. A method that does not match
// consumes nothing, so text inside a quoted value is never mistaken for the message's own words.
type cursor struct {
	text string
	pos  int
}

func (c *cursor) rest() string { return c.text[c.pos:] }

func (c *cursor) skipSpace() {
	for c.pos < len(c.text) && c.text[c.pos] == ' ' {
		c.pos++
	}
}

// accept consumes the first of the phrases that matches the text ahead. It ignores letter case and the spacing
// between words.
func (c *cursor) accept(phrases ...string) bool {
	for _, phrase := range phrases {
		if next := *c; next.words(phrase) {
			*c = next
			return true
		}
	}
	return false
}

func (c *cursor) words(phrase string) bool {
	for word := range strings.SplitSeq(phrase, " ") {
		c.skipSpace()
		if rest := c.rest(); len(rest) < len(word) || !strings.EqualFold(rest[:len(word)], word) {
			return false
		}
		c.pos += len(word)
	}
	return true
}

// literal consumes exactly s.
func (c *cursor) literal(s string) bool {
	if !strings.HasPrefix(c.rest(), s) {
		return false
	}
	c.pos += len(s)
	return true
}

func isNameRune(r rune) bool {
	return r == '_' || r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// name consumes an HCL identifier.
func (c *cursor) name() bool {
	start := c.pos
	for c.pos < len(c.text) {
		r, size := utf8.DecodeRuneInString(c.rest())
		if !isNameRune(r) {
			break
		}
		c.pos += size
	}
	return c.pos > start
}

// quoted consumes a string in double quotes with backslash escapes.
func (c *cursor) quoted() bool {
	if !strings.HasPrefix(c.rest(), `"`) {
		return false
	}
	for i := c.pos + 1; i < len(c.text); i++ {
		switch c.text[i] {
		case '\\':
			i++
		case '"':
			c.pos = i + 1
			return true
		}
	}
	return false
}

// key consumes an index or a map key in brackets.
func (c *cursor) key() bool {
	next := *c
	if !next.literal("[") {
		return false
	}
	if !next.quoted() {
		width := len(next.rest()) - len(skipDigits(next.rest()))
		if width == 0 {
			return false
		}
		next.pos += width
	}
	if !next.literal("]") {
		return false
	}
	*c = next
	return true
}

// group consumes an opening bracket of any kind, and everything up to the matching closing bracket. If there is none,
// it consumes the rest of the text.
func (c *cursor) group() {
	for depth := 0; c.pos < len(c.text); {
		switch c.text[c.pos] {
		case '"':
			if !c.quoted() {
				c.pos = len(c.text)
			}
			continue
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		c.pos++
		if depth == 0 {
			return
		}
	}
}

// value consumes a value as the engines print it in Go syntax, such as cty.StringVal("a").
func (c *cursor) value() bool {
	if !c.literal("cty.") {
		return false
	}
	for {
		c.name()
		if rest := c.rest(); strings.HasPrefix(rest, "(") || strings.HasPrefix(rest, "{") {
			c.group()
		}
		call := *c
		if !call.literal(".") || !call.name() {
			return true
		}
		*c = call
	}
}

// provider consumes the word "provider" and a quoted provider address. Pasted
// logs often lack the backslashes of the quotes inside its brackets.
func (c *cursor) provider() bool {
	next := *c
	if !next.accept(`provider "`) {
		return false
	}
	depth := 0
	for i, b := range []byte(next.rest()) {
		switch {
		case b == '[':
			depth++
		case b == ']':
			depth--
		case b == '"' && depth == 0:
			c.pos = next.pos + i + 1
			return true
		}
	}
	return false
}

// address consumes the address of a resource instance.
func (c *cursor) address() (string, bool) {
	next := *c
	next.skipSpace()
	start := next.pos
	for next.literal("module.") {
		if !next.name() {
			return "", false
		}
		next.key()
		if !next.literal(".") {
			return "", false
		}
	}
	_ = next.literal("data.") || next.literal("ephemeral.") || next.literal("action.") || next.literal("resource.")
	if !next.name() || !next.literal(".") || !next.name() {
		return "", false
	}
	next.key()
	*c = next
	return c.text[start:c.pos], true
}

// knownAddress consumes the longest of the addresses that matches the text ahead. A match must not end inside a name,
// or just before a key.
func (c *cursor) knownAddress(addresses []string) (string, bool) {
	c.skipSpace()
	longest := ""
	for _, address := range addresses {
		after, ok := strings.CutPrefix(c.rest(), address)
		if r, _ := utf8.DecodeRuneInString(after); ok && len(address) > len(longest) && !isNameRune(r) && r != '[' {
			longest = address
		}
	}
	c.pos += len(longest)
	return longest, longest != ""
}

// path consumes an attribute path and returns it. The key of a set's element is the element's own value, which may be
// secret, so it is replaced by [...].
func (c *cursor) path() string {
	var path strings.Builder
	for {
		start := c.pos
		switch {
		case c.attribute(), c.key():
			path.WriteString(c.text[start:c.pos])
		case strings.HasPrefix(c.rest(), "["):
			c.group()
			path.WriteString("[...]")
		default:
			return path.String()
		}
	}
}

// attribute consumes one .name of a path. In a dynamically typed value, such
// as a Kubernetes manifest, a name may contain slashes, colons and spaces.
func (c *cursor) attribute() bool {
	rest, ok := strings.CutPrefix(c.rest(), ".")
	if !ok {
		return false
	}
	if end := strings.IndexAny(rest, `.["({,`); end >= 0 {
		rest = rest[:end]
	}
	name, _, beforeColon := strings.Cut(rest, ": ")
	if !beforeColon || strings.HasPrefix(name, " ") {
		name, _, _ = strings.Cut(name, " ")
		name = strings.TrimSuffix(name, ":")
	}
	if name == "" {
		return false
	}
	c.pos += 1 + len(name)
	return true
}

// resourceOf returns the "type.name" of an address, without modules and keys.
func resourceOf(address string) string {
	c := cursor{text: address}
	for c.literal("module.") {
		c.name()
		c.key()
		c.literal(".")
	}
	resource, _, _ := strings.Cut(c.rest(), "[")
	return resource
}

// unquote consumes a quoted string and returns its content.
func (c *cursor) unquote() (string, bool) {
	start := c.pos
	if !c.quoted() {
		return "", false
	}
	content, err := strconv.Unquote(c.text[start:c.pos])
	if err != nil {
		c.pos = start
	}
	return content, err == nil
}
