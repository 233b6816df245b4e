package runner

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/runner/engine"
	"github.com/driftsafe/driftsafe/internal/runner/redact"
)

const (
	logGap = "\n[The middle of the log is left out.]\n"
	// halfLogBytes is how much is kept of the start of a long log, and how much of its end.
	halfLogBytes = (protocol.MaxLogBytes - len(logGap)) / 2
)

// log masks what a run prints, and keeps its start and end for the reports. It is safe for concurrent use.
type log struct {
	mu         sync.Mutex
	out        io.Writer
	masker     *redact.Masker
	head, tail []byte
}

func newLog(out io.Writer) *log { return &log{out: out, masker: redact.New()} }

// begin starts the log of a run.
func (l *log) begin(run string, masker *redact.Masker) {
	l.mu.Lock()
	l.masker, l.head, l.tail = masker, nil, nil
	l.mu.Unlock()
	l.line(protocol.LogHeader(run))
}

func (l *log) printf(format string, args ...any) { l.line(fmt.Sprintf(format, args...)) }

func (l *log) line(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	masked := []byte(strings.ToValidUTF8(l.masker.Mask(text), "?") + "\n")
	_, _ = l.out.Write(masked) // The reports carry the log too.
	if len(l.tail) == 0 && len(l.head)+len(masked) <= halfLogBytes {
		l.head = append(l.head, masked...)
		return
	}
	if l.tail = append(l.tail, masked...); len(l.tail) > 4*halfLogBytes {
		l.tail = bytes.Clone(l.tail[len(l.tail)-2*halfLogBytes:])
	}
}

// text returns the run's log, within protocol.MaxLogBytes.
func (l *log) text() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.tail) <= halfLogBytes {
		return string(l.head) + string(l.tail)
	}
	return string(l.head) + logGap + strings.ToValidUTF8(string(l.tail[len(l.tail)-halfLogBytes:]), "")
}

// result logs a command's diagnostics in the engine's layout, but without source code and without the values that they
// quote.
func (l *log) result(r *engine.Result) {
	for _, d := range r.Diagnostics {
		d = diagnose.Mask(d)
		var text strings.Builder
		label := "Warning"
		if d.IsError() {
			label = "Error"
		}
		fmt.Fprintf(&text, "\n%s: %s\n", label, d.Summary)
		if d.Address != "" || d.Range != nil {
			text.WriteString("\n")
		}
		if d.Address != "" {
			fmt.Fprintf(&text, "  with %s,\n", d.Address)
		}
		if d.Range != nil {
			fmt.Fprintf(&text, "  on %s line %d", d.Range.Filename, d.Range.Start.Line)
			if d.Snippet != nil && d.Snippet.Context != "" {
				fmt.Fprintf(&text, ", in %s", d.Snippet.Context)
			}
			text.WriteString(":\n")
		}
		if d.Detail != "" {
			fmt.Fprintf(&text, "\n%s\n", strings.TrimRight(d.Detail, "\n"))
		}
		l.line(strings.TrimSuffix(text.String(), "\n"))
	}
	if len(r.Diagnostics) > 0 {
		l.line("")
	}
	if stderr := strings.TrimSpace(r.Stderr); stderr != "" {
		l.line(stderr)
	}
}
