package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// minSecret is the number of characters from which a value is masked wherever it stands.
const minSecret = 4

// pattern is a text to look for.
type pattern struct {
	text string
	// margin is the number of bytes at each end that only locate the secret, and are kept.
	margin int
}

// patterns returns every spelling of a value, of the value without the space around it, and of each of its lines.
func patterns(value string) []pattern {
	trimmed := strings.TrimSpace(value)
	if trimmed == "" {
		return nil
	}
	var all []pattern
	add := func(part string, spellings []string) {
		slices.Sort(spellings)
		for _, text := range slices.Compact(spellings) {
			if tooShortToMask(part) {
				all = append(all, pattern{`"` + text + `"`, 1}, pattern{`\"` + text + `\"`, 2})
			} else {
				all = append(all, pattern{text: text})
			}
		}
	}
	for _, part := range slices.Compact([]string{value, trimmed}) {
		add(part, append(escapedSpellings(part), base64Spellings(part)...))
	}
	for line := range strings.FieldsFuncSeq(trimmed, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" && line != trimmed {
			add(line, append(escapedSpellings(line), base64Spellings(line)...))
		}
	}
	return all
}

// tooShortToMask says whether a value is so common that masking it everywhere would make a text unreadable. Such a
// value is only masked in quotes.
func tooShortToMask(value string) bool {
	value = strings.TrimSpace(value)
	return utf8.RuneCountInString(value) < minSecret || value == "true" || value == "false"
}

var (
	plainHTML   = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
	hclTemplate = strings.NewReplacer("${", "$${", "%{", "%%{")
)

// escapedSpellings returns the value as it stands in plain text, in quotes and in URLs. Quoting may happen twice, as when a
// JSON log contains a diagnostic that quotes the value.
func escapedSpellings(value string) []string {
	query := url.QueryEscape(value)
	all := []string{value, query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(value),
		url.User(value).String(), (&url.URL{Path: value}).EscapedPath()}
	for _, once := range quotedSpellings(value) {
		all = append(all, once)
		all = append(all, quotedSpellings(once)...)
	}
	return all
}

// quotedSpellings returns what Go, HCL and JSON write between the quotes of a string.
func quotedSpellings(value string) []string {
	inGo := strconv.Quote(value)
	all := []string{inGo, hclTemplate.Replace(inGo)}
	if inJSON, err := json.Marshal(value); err == nil {
		all = append(all, string(inJSON), plainHTML.Replace(string(inJSON)))
	}
	for i, text := range all {
		all[i] = text[1 : len(text)-1]
	}
	return slices.Compact(all)
}

// base64Spellings returns the value in base64. Base64 encodes groups of three bytes, and inside a longer text the value
// may start at any byte of a group. Its first and last characters then also depend on the bytes around it. So they are
// left out, except where the text ends with the value.
func base64Spellings(value string) []string {
	var all []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		if tooShortToMask(value) {
			all = append(all, encoding.EncodeToString([]byte(value)))
			continue
		}
		for shift := range 3 {
			text := encoding.EncodeToString(append(make([]byte, shift), value...))
			first, end := (shift*8+5)/6, (shift+len(value))*8/6
			all = append(all, text[first:end], text[first:], strings.TrimRight(text[first:], "="))
		}
	}
	return all
}
