package diagnose

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/text/encoding/unicode"
)

// human returns the lines in which the engines print d.
func human(d Diagnostic, width uint) []string {
	text := "Error: " + d.Summary + "\n\n"
	if d.Range != nil {
		text += fmt.Sprintf("  with %s,\n  on main.tf line 3, in resource \"a_b\" \"c\":\n   3: resource \"a_b\" \"c\" {\n\n", d.Address)
	}
	return strings.Split(text+wordwrap.WrapString(d.Detail, width), "\n")
}

func each(lines []string, change func(i int, line string) string) []string {
	changed := make([]string, len(lines))
	for i, line := range lines {
		changed[i] = change(i, line)
	}
	return changed
}

func prefixed(prefix string, lines []string) []string {
	return each(lines, func(i int, line string) string { return strings.ReplaceAll(prefix, "#", fmt.Sprint(i+8)) + line })
}

func boxed(lines []string) []string {
	return slices.Concat([]string{"╷"}, prefixed("│ ", lines), []string{"╵"})
}

func coloured(lines []string) []string {
	paint := strings.NewReplacer("│ ", "\x1b[31m│\x1b[0m \x1b[0m", "╷", "\x1b[31m╷\x1b[0m", "╵", "\x1b[31m╵\x1b[0m", "Error: ", "\x1b[1;31mError: \x1b[0m\x1b[1m")
	return each(boxed(lines), func(_ int, line string) string { return paint.Replace(line) })
}

func after(suffix string, lines []string) []string {
	return each(lines, func(_ int, line string) string { return line + suffix })
}

const debugLine = `2026-05-06T07:08:09.123Z [DEBUG] provider.acme: an odd " and Error: none`

// forms are the ways in which logs hold a diagnostic's lines.
var forms = map[string]func([]string) []string{
	"plain":      func(l []string) []string { return l },
	"boxed":      boxed,
	"coloured":   coloured,
	"CRLF":       func(l []string) []string { return after("\r", boxed(l)) },
	"timestamps": func(l []string) []string { return prefixed("2026-05-06T07:08:#.1234567Z ", l) },
	"elapsed":    func(l []string) []string { return prefixed("[1m#s] ", l) },
	"Terragrunt": func(l []string) []string { return prefixed("07:08:09.# STDERR [live/app1] tofu: ", coloured(l)) },
	"quoted":     func(l []string) []string { return prefixed("> | ", l) },
	"debug":      func(l []string) []string { return after("\n"+debugLine, l) },
	"boxedDebug": func(l []string) []string { return after("\n"+debugLine+"\n  more of it", boxed(l)) },
	"selection":  func(l []string) []string { return slices.Concat(l[:1], prefixed("07:08:# │ ", l[1:])) },
	"marked": func(l []string) []string {
		return prefixed("2026-05-06T07:08:#Z ", slices.Concat([]string{"##[error]" + l[0]}, l[1:]))
	},
	"lostEscapes": func(l []string) []string {
		return each(coloured(l), func(_ int, line string) string { return strings.ReplaceAll(line, "\x1b", "") })
	},
	"squeezed": func(l []string) []string {
		return slices.DeleteFunc(slices.Clone(l), func(line string) bool { return line == "" })
	},
}

const formJSON = "json"

func formNames() []string { return append(slices.Sorted(maps.Keys(forms)), formJSON) }

func render(d Diagnostic, form string, width uint) string {
	if form != formJSON {
		return strings.Join(forms[form](human(d, width)), "\n") + "\n"
	}
	event, err := json.Marshal(struct {
		Message    string     `json:"@message"`
		Diagnostic Diagnostic `json:"diagnostic"`
	}{"Error: " + d.Summary, d})
	if err != nil {
		panic(err)
	}
	return "07:08:09 " + string(event) + "\n"
}

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func wantScan(t fataler, log string, ds ...Diagnostic) {
	t.Helper()
	var want []Finding
	for _, d := range ds {
		f, _ := Classify(d, nil)
		want = append(want, f)
	}
	if got, err := Scan(strings.NewReader(log)); err != nil || got == nil || !slices.Equal(got, Dedupe(want)) {
		t.Fatalf("%.3000s\n got %+v, %v\nwant %+v", log, got, err, Dedupe(want))
	}
}

func TestScanReadsEverySampleInEveryForm(t *testing.T) {
	for _, form := range formNames() {
		for _, s := range samples {
			wantScan(t, render(s.d, form, 60), s.d)
		}
	}
}

func TestScanReadsSavedFiles(t *testing.T) {
	d := samples[0].d
	wantScan(t, "\ufeff"+render(d, "plain", 78), d)
	for _, lineEnd := range []string{" ", "\r", "\r\r\n"} {
		wantScan(t, strings.Join(human(d, 78), lineEnd), d)
	}
	wantScan(t, "Error: "+parseFinalPlan+"\n"+render(d, "boxed", 78), d)
	// PowerShell redirects output to UTF-16.
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(render(d, "CRLF", 78))
	if err != nil {
		t.Fatal(err)
	}
	wantScan(t, utf16, d)
}

func TestScanTellsInterleavedUnitsApart(t *testing.T) {
	a, b := planChanged("a_b.one", ".x: was known, but now unknown"), resultDiffers("a_b.two", ".y: block count changed from 1 to 2")
	for _, form := range []string{"plain", "boxed"} {
		one, two := prefixed("0:# [app1] ", forms[form](human(a, 50))), prefixed("0:# [app2] ", forms[form](human(b, 50)))
		var log strings.Builder
		for i := range max(len(one), len(two)) {
			for _, lines := range [][]string{one, two} {
				if i < len(lines) {
					log.WriteString(lines[i] + "\n0:1 [db] other output\n")
				}
			}
		}
		wantScan(t, log.String(), a, b)
	}
}

func TestScanPassesOverQuotedMessages(t *testing.T) {
	wantScan(t, `  + description = "Error: `+parseFinalPlan+`"
2026-05-06T07:08:09.123Z [ERROR] vertex "a_b.c" error: `+parseFinalPlan+`
2026-05-06T07:08:09.123Z [WARN]  Provider "acme" produced an unexpected new value for a_b.c, but we are tolerating it
{"@message":"Error: `+parseResultAfterApply+`","type":"diagnostic"
`)
}

func TestScanReadsTheStartOfLongLines(t *testing.T) {
	next := resultDiffers("a_b.next", "Root object was present, but now absent")
	for shift := range 6 {
		long := planChanged("helm_release.a", ".manifest: "+changed(text(strings.Repeat("x", shift)+strings.Repeat(`é<\"`, maxReadBytes/2)), "null"))
		for _, form := range []string{formJSON, "squeezed"} {
			wantScan(t, render(long, form, 78)+render(next, form, 78), long, next)
		}
	}
}

func TestScanRefuses(t *testing.T) {
	var many strings.Builder
	for i := range maxFindings + 2 {
		fmt.Fprintf(&many, "Error: %s: for a.b[%d]\n", invalidPlan, i)
	}
	for want, r := range map[string]io.Reader{
		"line over 64 MiB":  repeated(strings.Repeat("x", 1<<20), maxLine+1),
		"distinct findings": strings.NewReader(many.String()),
		"disk failed":       iotest.ErrReader(errors.New("disk failed")),
	} {
		if _, err := Scan(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// repeated returns chunk over and over, until it has given at least size bytes.
func repeated(chunk string, size int) io.Reader {
	var copies []io.Reader
	for n := 0; n < size; n += len(chunk) {
		copies = append(copies, strings.NewReader(chunk))
	}
	return io.MultiReader(copies...)
}

func FuzzScan(f *testing.F) {
	for i, form := range formNames() {
		f.Add(render(samples[i].d, form, 50))
	}
	f.Fuzz(func(t *testing.T, log string) {
		findings, err := Scan(strings.NewReader(log))
		if err != nil || !slices.Equal(findings, Dedupe(findings)) {
			t.Errorf("got %+v, %v", findings, err)
		}
		for _, d := range Parse(log) {
			if d.Severity != SeverityError && d.Severity != SeverityWarning {
				t.Errorf("got %+v", d)
			}
		}
	})
}

// BenchmarkScan reads logs of 100 MB.
func BenchmarkScan(b *testing.B) {
	const size = 100e6
	small := samples[0].d
	huge := planChanged("helm_release.a", ".manifest: "+changed(text(strings.Repeat(`{\"a\":1}`, 10_000_000/13)), "null"))
	for name, chunk := range map[string]string{
		"debug":         strings.Repeat(debugLine+"\n", 1000) + render(small, "plain", 78),
		"allJSON":       strings.Repeat(render(small, formJSON, 0), 1000),
		"allTerragrunt": strings.Repeat(render(small, "Terragrunt", 78), 1000),
		"longJSON":      render(huge, formJSON, 0),
		"longLines":     render(huge, "coloured", 78),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				if findings, err := Scan(repeated(chunk, size)); err != nil || len(findings) != 1 {
					b.Fatalf("got %+v, %v", findings, err)
				}
			}
		})
	}
}
