package protocol

import (
	"encoding/json"

	"github.com/driftsafe/driftsafe/internal/source"
)

// Module is a workspace's inputs, with every reference resolved. It holds secrets.
type Module struct {
	Source Source `json:"source"`
	// Path is the root module's folder in the source.
	Path string `json:"path"`
	// VarFiles are relative to Path. Variables win over them.
	VarFiles []string `json:"varFiles,omitempty"`
	// Variables is in rising order of precedence.
	Variables []Value `json:"variables,omitempty"`
	Fallback  []Value `json:"fallback,omitempty"`
	// Backend completes the module's backend block, in rising order of precedence.
	Backend          []Value `json:"backend,omitempty"`
	BackendWorkspace string  `json:"backendWorkspace"`
	// Env is text, in rising order of precedence. It applies to fetching and downloads too.
	Env         []Value `json:"env,omitempty"`
	Parallelism int     `json:"parallelism,omitempty"`
}

// Source is exactly one of Files, Remote and Archive.
type Source struct {
	Files  map[string][]byte `json:"files,omitempty"`
	Remote *source.Remote    `json:"remote,omitempty"`
	// Archive says to get the files from RouteSource. Remote may then be set too, for its credentials.
	Archive bool `json:"archive,omitempty"`
	// Pin is the Remote's commit or digest, or the digest that the Archive must have, if it has one.
	Pin string `json:"pin,omitempty"`
	// WatchPaths is the user's list of what else the module reads, relative to the source's root.
	WatchPaths []string `json:"watchPaths,omitempty"`
}

// Value is a named input: JSON, or else Text.
type Value struct {
	Name string          `json:"name"`
	JSON json.RawMessage `json:"json,omitempty"`
	// Text is a key of a Secret or ConfigMap, as it was saved. As a variable, it is read as the engine reads -var:
	// literally for a string or untyped variable, else as an expression. A Name that ends in .tfvars or .tfvars.json
	// makes it a whole file of variables.
	Text string `json:"text,omitempty"`
	// Secret says to mask the value in logs and plans.
	Secret bool `json:"secret,omitempty"`
}

// Tools says where the engine and providers come from.
type Tools struct {
	Engine EngineRequest `json:"engine"`
	// CLIConfig is the operator's CLI configuration, and ProviderMirror the URL of its network mirror.
	CLIConfig      string `json:"cliConfig,omitempty"`
	ProviderMirror string `json:"providerMirror,omitempty"`
}

// The engines' names.
const (
	Terraform = "Terraform"
	OpenTofu  = "OpenTofu"
)

// EngineRequest says which engine a run needs.
type EngineRequest struct {
	// Name is Terraform or OpenTofu.
	Name string `json:"name"`
	// Version is exact or a constraint. Empty allows any.
	Version string `json:"version,omitempty"`
	// Mirror is a base URL to download from, in place of the maker's.
	Mirror string `json:"mirror,omitempty"`
	// Key is an armored PGP public key to trust, in place of the maker's.
	Key string `json:"key,omitempty"`
}

// Locked keeps provider versions from one run to the next.
type Locked struct {
	// File is .terraform.lock.hcl as init left it.
	File string `json:"file,omitempty"`
	// Committed is a digest of the source's own lock file, or empty if it has none. File is used only while that
	// stays the same. Without a committed file, a provider whose constraints no longer allow its version is chosen anew.
	Committed string `json:"committed,omitempty"`
}
