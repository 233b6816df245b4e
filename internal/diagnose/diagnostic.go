package diagnose

// The severities of a Diagnostic.
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

// Diagnostic is the "diagnostic" object of the engines' -json output. Its
// summary and detail can contain secrets: see Mask and Summarize.
type Diagnostic struct {
	Severity string   `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`
	Address  string   `json:"address,omitempty"`
	Range    *Range   `json:"range,omitempty"`
	Snippet  *Snippet `json:"snippet,omitempty"`
}

// Range is the place in the configuration that a Diagnostic is about.
type Range struct {
	Filename string `json:"filename"`
	Start    Pos    `json:"start"`
	End      Pos    `json:"end"`
}

// Pos is a position in a file, counted from 1.
type Pos struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

// Snippet names the block around a Range. The engines also send the source
// code and the values of its expressions; those are never decoded.
type Snippet struct {
	// Context is the block's header, such as: resource "aws_vpc" "main".
	Context string `json:"context,omitempty"`
}

// IsError reports whether d made its command fail.
func (d Diagnostic) IsError() bool { return d.Severity != SeverityWarning }
