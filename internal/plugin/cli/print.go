package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"

	"github.com/driftsafe/driftsafe/internal/plugin/operate"
)

// style is the ANSI code of a colour or a font weight.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	red     style = "31"
	green   style = "32"
	yellow  style = "33"
	blue    style = "34"
	magenta style = "35"
	cyan    style = "36"
)

var healthStyles = map[operate.Health]style{
	operate.Paused: red, operate.Approval: yellow, operate.Drifted: magenta, operate.Waiting: cyan,
	operate.Working: blue, operate.Suspended: faint, operate.Ready: green,
}

// printer writes text for people to read, in colour where that is wanted.
type printer struct {
	w      io.Writer
	colour *choice
}

// painted is text that printf prints unchanged. Its control characters were already replaced, and it may have colour
// codes.
type painted string

// printf is like fmt.Printf, but it replaces control characters in string arguments. Text from a module or a message
// must not be able to control the terminal.
func (p *printer) printf(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = replaceControlCharacters(text)
		}
	}
	fmt.Fprintf(p.w, format, args...)
}

func replaceControlCharacters(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return utf8.RuneError
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

func (p *printer) paint(s style, text string) painted {
	text = replaceControlCharacters(text)
	if s == plain || text == "" || !p.coloured() {
		return painted(text)
	}
	return painted("\x1b[" + string(s) + "m" + text + "\x1b[0m")
}

func (p *printer) coloured() bool {
	if p.colour.value != "auto" {
		return p.colour.value == "always"
	}
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && p.width() > 0
}

// width returns the width of the terminal, or 0 if the output is not a terminal.
func (p *printer) width() int {
	if file, ok := p.w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// cell is one field of a table.
type cell struct {
	text  string
	style style
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = text
	}
	return row
}

var lineBreaks = regexp.MustCompile(`\s*[\n\t]\s*`)

// table prints rows in columns, each on one line. In a terminal, the last column is cut to fit.
func (p *printer) table(indent string, rows [][]cell) {
	var widths []int
	for _, row := range rows {
		for i := range row {
			if strings.ContainsAny(row[i].text, "\n\t") {
				row[i].text = lineBreaks.ReplaceAllString(row[i].text, " ")
			}
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i].text))
		}
	}
	const gap, minLastColumnWidth = 3, 30
	terminal := p.width()
	var out strings.Builder
	for _, row := range rows {
		line, used := indent, len(indent)
		for i, c := range row {
			length := utf8.RuneCountInString(c.text)
			if terminal > 0 && i == len(row)-1 {
				c.text = truncate(c.text, max(terminal-used, minLastColumnWidth))
			}
			line += string(p.paint(c.style, c.text)) + strings.Repeat(" ", widths[i]-length+gap)
			used += widths[i] + gap
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	p.printf("%s", painted(out.String()))
}

func truncate(text string, length int) string {
	if runes := []rune(text); len(runes) > length {
		return string(runes[:length-1]) + "…"
	}
	return text
}

// ago says how long ago something was, as kubectl does.
func ago(t time.Time) string { return duration.HumanDuration(max(0, time.Since(t))) }

// confirm asks a question on standard error, and fails unless the answer is yes.
func (a *app) confirm(question string) error {
	a.err.printf("%s [y/N] ", a.err.paint(bold, question))
	answer, err := bufio.NewReader(a.in).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	switch {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && err != nil:
		a.err.printf("\n")
		return errors.New("there was no answer, so nothing was done; give --yes to go on without one")
	}
	return errors.New("nothing was done")
}

// choice is a flag with a fixed set of values.
type choice struct {
	value   string
	options []string
}

func newChoice(value string, options ...string) *choice { return &choice{value, options} }

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	i := slices.IndexFunc(c.options, func(option string) bool { return strings.EqualFold(option, value) })
	if i < 0 {
		return fmt.Errorf("use one of %s", strings.Join(c.options, ", "))
	}
	c.value = c.options[i]
	return nil
}

func (c *choice) register(cmd *cobra.Command, flags *pflag.FlagSet, name, shorthand, usage string) {
	flags.VarP(c, name, shorthand, usage+": "+strings.Join(c.options, ", "))
	// This fails only for a flag that does not exist.
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.options, cobra.ShellCompDirectiveNoFileComp)))
}

// outputFlag adds -o with json, yaml and more formats.
func outputFlag(cmd *cobra.Command, more ...string) *choice {
	format := newChoice("", append([]string{"json", "yaml"}, more...)...)
	format.register(cmd, cmd.Flags(), "output", "o", "Output format")
	return format
}

// show prints a value as JSON or YAML. For any other format it calls text, which does the printing.
func show[T any](p *printer, format *choice, value T, text func()) error {
	switch format.value {
	case "json":
		encoder := json.NewEncoder(p.w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	case "yaml":
		data, err := yaml.Marshal(value)
		if err == nil {
			_, err = p.w.Write(data)
		}
		return err
	}
	text()
	return nil
}
