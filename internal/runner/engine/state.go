package engine

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/driftsafe/driftsafe/internal/protocol"
)

// State is what the runner needs of a state file.
type State struct {
	protocol.StateInfo

	// Encrypted says that only Lineage and Serial could be read.
	Encrypted bool
	Outputs   map[string]protocol.Output
	// Tainted lists the addresses whose current object is tainted.
	Tainted []string
	// Secrets has the values of sensitive outputs and attributes.
	Secrets []json.RawMessage

	// objects is a digest of every object's attributes.
	objects hash.Hash
}

// Covers says whether s holds all that other does: it is a later state of its lineage, or has the same objects. The
// second happens after a push to an empty backend, which gives the state a new lineage.
func (s *State) Covers(other *State) bool {
	if s.Lineage == other.Lineage {
		return s.Serial > other.Serial
	}
	return !other.Encrypted && s.objects != nil && other.objects != nil &&
		slices.Equal(s.Addresses, other.Addresses) && bytes.Equal(s.objects.Sum(nil), other.objects.Sum(nil))
}

// ErrNotState is the error for a file that is no whole state. It quotes nothing of the file.
var ErrNotState = errors.New("not a whole state file of version 4")

// ReadState reads a state file, holding one resource instance at a time.
func ReadState(r io.Reader) (*State, error) {
	var version int
	s := State{objects: sha256.New()}
	dec := json.NewDecoder(r)
	err := eachKey(dec, func(key string) error {
		switch key {
		case "version":
			return dec.Decode(&version)
		case "lineage":
			return dec.Decode(&s.Lineage)
		case "serial":
			return dec.Decode(&s.Serial)
		case "outputs":
			return dec.Decode(&s.Outputs)
		case "resources":
			return each(dec, '[', func() error { return s.readResource(dec) })
		case "encrypted_data":
			s.Encrypted = true
		}
		return dec.Decode(&skipped{})
	})
	if _, end := dec.Token(); err != nil || !errors.Is(end, io.EOF) || version != 4 && !s.Encrypted {
		return nil, ErrNotState
	}
	for _, output := range s.Outputs {
		if output.Sensitive {
			s.Secrets = append(s.Secrets, output.Value)
		}
	}
	slices.Sort(s.Addresses)
	return &s, nil
}

// instance is one object of a resource.
type instance struct {
	Key        InstanceKey     `json:"index_key"`
	Status     string          `json:"status"`
	Deposed    string          `json:"deposed"`
	Attributes json.RawMessage `json:"attributes"`
	Sensitive  [][]pathStep    `json:"sensitive_attributes"`
}

func (s *State) readResource(dec *json.Decoder) error {
	var (
		module, mode, kind, name string
		instances                []instance
	)
	fields := map[string]*string{"module": &module, "mode": &mode, "type": &kind, "name": &name}
	err := eachKey(dec, func(key string) error {
		if field := fields[key]; field != nil {
			return dec.Decode(field)
		}
		if key != "instances" {
			return dec.Decode(&skipped{})
		}
		return each(dec, '[', func() error {
			var i instance
			err := dec.Decode(&i)
			for _, path := range i.Sensitive {
				s.Secrets = append(s.Secrets, valueAt(i.Attributes, path))
			}
			s.objects.Write(i.Attributes)
			i.Attributes, i.Sensitive = nil, nil
			instances = append(instances, i)
			return err
		})
	})
	if err != nil || mode != "managed" {
		return err
	}
	for _, i := range instances {
		s.Resources++
		if i.Deposed != "" {
			continue
		}
		address := strings.TrimPrefix(module+"."+kind+"."+name, ".") + string(i.Key)
		s.Addresses = append(s.Addresses, address)
		if i.Status == "tainted" {
			s.Tainted = append(s.Tainted, address)
		}
	}
	return nil
}

// InstanceKey is an instance's key as an address ends with it, such as [0] or ["a"].
type InstanceKey string

// UnmarshalJSON reads a state's index_key.
func (k *InstanceKey) UnmarshalJSON(data []byte) error {
	var text string
	if string(data) == "null" {
		return nil
	} else if json.Unmarshal(data, &text) == nil {
		data = hclwrite.TokensForValue(cty.StringVal(text)).Bytes()
	} else if _, err := strconv.Atoi(string(data)); err != nil {
		return errors.New("an index_key is neither a string nor a whole number")
	}
	*k = InstanceKey("[" + string(data) + "]")
	return nil
}

// pathStep is an attribute's name, or an index with its type.
type pathStep struct {
	Value json.RawMessage `json:"value"`
}

// valueAt follows a path as far as it leads, so that a path which it cannot follow yields too much, not too little.
func valueAt(value json.RawMessage, path []pathStep) json.RawMessage {
	for _, step := range path {
		var (
			name   string
			index  int
			object map[string]json.RawMessage
			list   []json.RawMessage
		)
		key := untyped(step.Value)
		switch {
		case json.Unmarshal(key, &name) == nil && json.Unmarshal(value, &object) == nil:
			value = untyped(object[name])
		case json.Unmarshal(key, &index) == nil && json.Unmarshal(value, &list) == nil && index >= 0 && index < len(list):
			value = untyped(list[index])
		default:
			return value
		}
	}
	return value
}

// untyped unwraps a value of dynamic type, which is stored beside its type.
func untyped(value json.RawMessage) json.RawMessage {
	var pair map[string]json.RawMessage
	if json.Unmarshal(value, &pair) == nil && len(pair) == 2 && pair["type"] != nil && pair["value"] != nil {
		return pair["value"]
	}
	return value
}

// skipped decodes any value to nothing.
type skipped struct{}

// UnmarshalJSON implements json.Unmarshaler.
func (*skipped) UnmarshalJSON([]byte) error { return nil }

// each calls read for each member of the object or array that comes next. Null has none.
func each(dec *json.Decoder, open json.Delim, read func() error) error {
	token, err := dec.Token()
	if err != nil || token == nil {
		return err
	}
	if token != open {
		return ErrNotState
	}
	for dec.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = dec.Token()
	return err
}

func eachKey(dec *json.Decoder, read func(key string) error) error {
	return each(dec, '{', func() error {
		token, err := dec.Token()
		if err != nil {
			return err
		}
		return read(fmt.Sprint(token))
	})
}

// PlannedFrom reads, from a plan file, the state that the plan was made from. It fails for an encrypted plan.
func PlannedFrom(planFile string) (*State, error) {
	archive, err := zip.OpenReader(planFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = archive.Close() }()
	read := func(name string) (*State, error) {
		file, err := archive.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		return ReadState(file)
	}
	// Only the refreshed state has the lineage and serial.
	refreshed, err := read("tfstate")
	if err != nil {
		return nil, err
	}
	s, err := read("tfstate-prev")
	if err != nil {
		return nil, err
	}
	s.Lineage, s.Serial, s.Secrets = refreshed.Lineage, refreshed.Serial, append(s.Secrets, refreshed.Secrets...)
	return s, nil
}
