package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/driftsafe/driftsafe/internal/runner/redact"
)

func mask(text string, secrets ...string) string {
	m := redact.New()
	m.Add(secrets...)
	return strings.ReplaceAll(m.Mask(text), redact.Placeholder, "*")
}

func TestMask(t *testing.T) {
	for _, c := range []struct {
		name, text, want string
		secrets          []string
	}{
		{"literal", "hunter2 a hunter2", "* a *", []string{"hunter2"}},
		{"overlapping", "<abcdefgh>", "<*>", []string{"abcde", "defgh", "bcde"}},
		{"overlapping itself", "ababab", "*", []string{"abab"}},
		{"prefix of a near miss", "abcdez", "*ez", []string{"abcd", "abcdef", "abcdeg"}},
		{"space around", "x=hunter2;", "x=*;", []string{" hunter2\r\n"}},
		{"lines", "  + line one\n  + line two\n}", "  + *\n  + *\n}", []string{"line one\r\n  line two\n}\n"}},
		{"JSON", `"a\"b\u003cc" "a\"b<c"`, `"*" "*"`, []string{`a"b<c`}},
		{"quoted twice", `"got \"a\\\"bc\""`, `"got \"*\""`, []string{`a"bc`}},
		{"HCL", `"a$${b}%%{c}\n"`, `"*"`, []string{"a${b}%{c}\n"}},
		{"URL", "p%40s+%2Fw p%40s%20%2Fw p@s%20%2Fw", "* * *", []string{"p@s /w"}},
		{"base64", "aHVudGVyMg== aHVudGVyMg", "* *", []string{"hunter2"}},
		{"document", `key = "hunter2"`, `key = "*"`, []string{`{"key": "hunter2"}`}},
		{"short", `ab "ab" \"ab\" "abc" "YWI="`, `ab "*" \"*\" "abc" "*"`, []string{"ab"}},
		{"boolean", `true "true"`, `true "*"`, []string{"true"}},
		{"blank", `"" " "`, `"" " "`, []string{"", " "}},
	} {
		if got := mask(c.text, c.secrets...); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAddJSON(t *testing.T) {
	m := redact.New()
	m.AddJSON(json.RawMessage(`{"name": ["hunter2", 8080, 12345678901234567890, true, null]}`))
	m.AddJSON(json.RawMessage(`not JSON`))
	got := strings.ReplaceAll(m.Mask("name hunter2 8080 12345678901234567890 true null not JSON"), redact.Placeholder, "*")
	if want := "name * 8080 * true null *"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMaskMatchesAPlainSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[.~]{4,7}`), 1, 6).Draw(t, "secrets")
		text := rapid.StringMatching(`[.~]{0,40}`).Draw(t, "text")
		covered := []byte(text)
		for at := range text {
			for _, secret := range secrets {
				if strings.HasPrefix(text[at:], secret) {
					copy(covered[at:], strings.Repeat("*", len(secret)))
				}
			}
		}
		want := string(covered)
		for strings.Contains(want, "**") {
			want = strings.ReplaceAll(want, "**", "*")
		}
		if got := mask(text, secrets...); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestBase64AtAnyAlignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-z?>~]{6,30}`).Draw(t, "secret")
		before, after := rapid.StringMatching(`[A-Z]{0,7}`).Draw(t, "before"), rapid.StringMatching(`[A-Z]{0,7}`).Draw(t, "after")
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		got := mask(encoding.EncodeToString([]byte(before+secret+after)), secret)
		if len(got) > encoding.EncodedLen(len(before))+1+encoding.EncodedLen(len(after))+1 {
			t.Fatalf("too much is left: %q", got)
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	m := redact.New()
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			secret := fmt.Sprintf("secret-%d.", i)
			m.Add(secret)
			if got := m.Mask(secret); got != redact.Placeholder {
				t.Errorf("got %q", got)
			}
		})
	}
	group.Wait()
}

func FuzzMask(f *testing.F) {
	f.Add("hunter2", "a\"b\n", "some text")
	f.Fuzz(func(t *testing.T, secret, other, text string) {
		secret = "\x00\x01" + secret + "\x02\x03"
		if got := mask(text+secret+text, secret, other); !strings.Contains(secret, "*") && strings.Contains(got, secret) {
			t.Errorf("%q is left in %q", secret, got)
		}
	})
}

func BenchmarkMask5000Secrets(b *testing.B) {
	m := redact.New()
	for i := range 5000 {
		m.Add(fmt.Sprintf("password-%x", i*2654435761))
	}
	text := strings.Repeat("aws_db_instance.main: Still creating with password-0 [10s elapsed]\n", 10000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		m.Mask(text)
	}
}
