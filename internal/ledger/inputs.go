package ledger

import "encoding/json"

// Inputs identifies a workspace's intent: everything that a plan is made from, except credentials.
type Inputs struct {
	// Digest covers the spec's inputs, and the values that they refer to.
	Digest string `json:"digest,omitempty"`
	// Source is the oldest known revision of a remote source in which the module is as it is now.
	Source string `json:"source,omitempty"`
	// Dependencies is a digest of the last apply of each workspace that this one depends on.
	Dependencies string `json:"dependencies,omitempty"`
}

// DigestRule says which values the digest of Inputs leaves out as credentials. The manager makes the digests again
// when the rule changes, so that a new rule is not taken for new intent.
type DigestRule struct {
	// Format1 is true for the digests of format 1, which left nothing out.
	Format1            bool     `json:"format1,omitempty"`
	EphemeralVariables []string `json:"ephemeralVariables,omitempty"`
}

// Revision is one version of a source.
type Revision struct {
	// Name is for people, and Pin is the commit or digest.
	Name string `json:"name"`
	Pin  string `json:"pin"`
}

// Pins keeps the engine and the providers from changing by themselves.
type Pins struct {
	// Asked is the spec's version or constraint that Version was chosen for.
	Asked     string       `json:"asked,omitempty"`
	Engine    string       `json:"engine,omitempty"`
	Version   string       `json:"version,omitempty"`
	Providers ProviderPins `json:"providers,omitzero"`
}

// ProviderPins keeps provider versions from one run to the next.
type ProviderPins struct {
	// File is .terraform.lock.hcl as init left it.
	File string `json:"file,omitempty"`
	// Committed is a digest of the source's own lock file, or empty if it has none.
	Committed string `json:"committed,omitempty"`
}

// Watch says which paths of a git source the module read with some inputs. Content is a digest of those paths.
type Watch struct {
	Inputs  Inputs   `json:"inputs,omitzero"`
	Paths   []string `json:"paths,omitempty"`
	Content string   `json:"content,omitempty"`
}

// Outputs is the root module's outputs.
type Outputs struct {
	// Blob is a map of Output by name.
	Blob Blob `json:"blob,omitzero"`
	// Digest is empty if there are none.
	Digest   string `json:"digest,omitempty"`
	TooLarge bool   `json:"tooLarge,omitempty"`
}

// Output is one output of the root module.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// DestroyInputs is a copy of the last applied inputs, for a destroy after the originals are gone.
type DestroyInputs struct {
	Inputs Inputs `json:"inputs"`
	// Credentials is the digest of the credentials in the copy.
	Credentials string `json:"credentials,omitempty"`
	// Module is a Module, and Source its remote source as a tar.gz, unless that was too large.
	Module       Blob `json:"module"`
	Source       Blob `json:"source,omitzero"`
	UsesFallback bool `json:"fallback,omitempty"`
}

// Module is a workspace's inputs with every reference resolved, secrets included. Digests of inputs are made from its
// JSON, so a new field must be left out of that while it is empty.
type Module struct {
	Source           ModuleSource `json:"source"`
	Path             string       `json:"path"`
	VarFiles         []string     `json:"varFiles,omitempty"`
	Variables        []Value      `json:"variables,omitempty"`
	Fallback         []Value      `json:"fallback,omitempty"`
	Backend          []Value      `json:"backend,omitempty"`
	BackendWorkspace string       `json:"backendWorkspace"`
	Env              []Value      `json:"env,omitempty"`
	Parallelism      int          `json:"parallelism,omitempty"`
}

// ModuleSource says where a Module's files are.
type ModuleSource struct {
	Files  map[string][]byte `json:"files,omitempty"`
	Remote *Remote           `json:"remote,omitempty"`
	// Archive is true if the files come from the gateway, as a tar.gz.
	Archive    bool     `json:"archive,omitempty"`
	Pin        string   `json:"pin,omitempty"`
	WatchPaths []string `json:"watchPaths,omitempty"`
}

// Remote is a git repository or an OCI artifact.
type Remote struct {
	Kind        string            `json:"kind"`
	URL         string            `json:"url"`
	Ref         string            `json:"ref,omitempty"`
	Credentials map[string][]byte `json:"credentials,omitempty"`
	Submodules  bool              `json:"submodules,omitempty"`
	Sparse      []string          `json:"sparse,omitempty"`
	Insecure    bool              `json:"insecure,omitempty"`
}

// Value is a named input: JSON, or else Text.
type Value struct {
	Name   string          `json:"name"`
	JSON   json.RawMessage `json:"json,omitempty"`
	Text   string          `json:"text,omitempty"`
	Secret bool            `json:"secret,omitempty"`
}
