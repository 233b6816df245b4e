package ledger

import "time"

// KeptVersions is how many versions of a managed state are kept.
const KeptVersions = 5

// State is what is known of the state, in any backend.
type State struct {
	Backend   Backend `json:"backend,omitzero"`
	Lineage   string  `json:"lineage,omitempty"`
	Serial    int64   `json:"serial,omitempty"`
	Resources int32   `json:"resources,omitempty"`
	// Uncertain is true if the state may track more than is known here, as after an apply that did not report.
	Uncertain bool `json:"uncertain,omitempty"`
	// Missing is true if the Secrets of the current version could not be read.
	Missing bool `json:"missing,omitempty"`
	// Destroyed is true if a plan to destroy has nothing left to do. The state may still list objects that were
	// deleted outside.
	Destroyed bool `json:"destroyed,omitempty"`
}

// Backend says where a module keeps its state.
type Backend struct {
	// Type is "managed", "cloud", or the type of the module's backend block. It is empty before the first run.
	Type string `json:"type"`
	// Digest is a digest of the settings that say where the backend is.
	Digest string `json:"digest,omitempty"`
}

const managedBackend = "managed"

// Managed says whether driftsafe itself stores the state.
func (b Backend) Managed() bool { return b.Type == managedBackend }

// Empty says whether the state is known to track nothing that exists.
func (l *Ledger) Empty() bool {
	return (l.State.Resources == 0 || l.State.Destroyed) && !l.State.Uncertain && l.Journal == nil && l.Rescued == nil
}

// HasBeenUsed says whether the ledger stands for a real state: a plan was clean or applied on it, or one was pushed.
func (l *Ledger) HasBeenUsed() bool {
	return l.BackendConfirmed || l.LastApply != "" || len(l.Versions) > 0
}

// Version is one stored state file.
type Version struct {
	// Number counts a ledger's versions from 1.
	Number    int64     `json:"number"`
	Blob      Blob      `json:"blob"`
	Lineage   string    `json:"lineage,omitempty"`
	Serial    int64     `json:"serial"`
	Resources int32     `json:"resources"`
	Time      time.Time `json:"time"`
	// Run is the run that wrote it, or empty if a person did.
	Run string `json:"run,omitempty"`
}

// Current returns the current version of the managed state, or nil.
func (l *Ledger) Current() *Version {
	if len(l.Versions) == 0 {
		return nil
	}
	return &l.Versions[len(l.Versions)-1]
}

// AddVersion numbers v and makes it current. A run keeps only its last version, so that the versions uploaded
// during one apply do not push out those of earlier runs.
func (l *Ledger) AddVersion(v Version) {
	v.Number = 1
	if current := l.Current(); current != nil {
		v.Number = current.Number + 1
		if v.Run != "" && v.Run == current.Run {
			v.Number = current.Number
			l.Versions = l.Versions[:len(l.Versions)-1]
		}
	}
	l.Versions = append(l.Versions, v)
	l.Versions = l.Versions[max(0, len(l.Versions)-KeptVersions):]
}

// PushVersion makes a person's version current, and stops a check that may have read the old one. A run follows, and
// its plan waits for approval unless it is clean. The caller makes sure that the ledger is not Leased.
func (l *Ledger) PushVersion(v Version) {
	l.AddVersion(v)
	l.State = State{
		Backend: Backend{Type: managedBackend}, Lineage: v.Lineage, Serial: v.Serial, Resources: v.Resources,
		Uncertain: v.Resources == 0, // an encrypted state does not tell
	}
	l.WrittenByOthers, l.Pushed = true, true
	if l.RunOpen() {
		l.Run.Stop = OutcomeSuperseded
	}
}
