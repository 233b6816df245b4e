// Package tfstate reads the state files of Terraform and OpenTofu, for the runner and for the plugin.
package tfstate

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/tfstate/jsonstream"
)

// State is what driftsafe needs to know about a state file.
type State struct {
	protocol.StateInfo

	// Encrypted says that OpenTofu encrypted the file, so only Lineage and Serial could be read.
	Encrypted bool
	Outputs   map[string]protocol.Output
	// Tainted lists the addresses whose current object is tainted.
	Tainted []string
	// Secrets has the values of sensitive outputs and attributes.
	Secrets []json.RawMessage

	// objects is a digest of every object's attributes.
	objects hash.Hash
}

// HasSameObjects says whether s tracks exactly the objects that other does. Lineage and serial cannot tell: a push changes
// both, and a higher serial may come from someone who never had other.
func (s *State) HasSameObjects(other *State) bool {
	return !other.Encrypted && s.objects != nil && other.objects != nil &&
		slices.Equal(s.Addresses, other.Addresses) && bytes.Equal(s.objects.Sum(nil), other.objects.Sum(nil))
}

// Format is the version of the state file format that can be read.
const Format = 4

// ErrNotState is the error for a file that is not a complete state. No error of this package quotes the file.
var ErrNotState = errors.New("not a whole state file of version 4")

// FormatError is the ErrNotState for valid JSON with another format version.
type FormatError struct {
	// Version is 0 if the file names none.
	Version int
}

func (e *FormatError) Error() string { return ErrNotState.Error() }

func (e *FormatError) Unwrap() error { return ErrNotState }

// Read reads a state file. It keeps only one object's attributes in memory at a time.
func Read(r io.Reader) (*State, error) { return read(r, func(resource) {}) }

// ReadWithAddresses is Read for a caller that edits the file. It also returns the address of every object, data
// sources and deposed objects included. addresses[i][j] belongs to resources[i].instances[j] in the file.
func ReadWithAddresses(r io.Reader) (state *State, addresses [][]string, err error) {
	state, err = read(r, func(res resource) {
		list := make([]string, len(res.instances))
		for i, object := range res.instances {
			list[i] = res.address(object.Key)
		}
		addresses = append(addresses, list)
	})
	return state, addresses, err
}

func read(r io.Reader, visit func(resource)) (*State, error) {
	var version int
	s := State{objects: sha256.New()}
	stream := jsonstream.New(r)
	err := stream.Members(func(key string) error {
		switch key {
		case "version":
			return stream.Decode(&version)
		case "lineage":
			return stream.Decode(&s.Lineage)
		case "serial":
			return stream.Decode(&s.Serial)
		case "outputs":
			return stream.Decode(&s.Outputs)
		case "resources":
			return stream.Elements(func() error {
				res, err := s.readResource(stream)
				s.addManaged(res)
				visit(res)
				return err
			})
		case "encrypted_data":
			s.Encrypted = true
		}
		return stream.Skip()
	})
	stoppedAt := stream.InputOffset()
	if _, end := stream.Token(); err != nil || !errors.Is(end, io.EOF) {
		return nil, fmt.Errorf("%w: it is invalid after byte %d", ErrNotState, stoppedAt)
	}
	if version != Format && !s.Encrypted {
		return nil, &FormatError{Version: version}
	}
	for _, output := range s.Outputs {
		if output.Sensitive {
			s.Secrets = append(s.Secrets, output.Value)
		}
	}
	slices.Sort(s.Addresses)
	return &s, nil
}

// resource is one entry of a state's resources. Its instances have no attributes.
type resource struct {
	module, mode, kind, name string
	instances                []instance
}

func (r resource) address(key instanceKey) string {
	address := r.kind + "." + r.name + string(key)
	if r.mode == "data" {
		address = "data." + address
	}
	if r.module != "" {
		address = r.module + "." + address
	}
	return address
}

// instance is one object of a resource.
type instance struct {
	Key        instanceKey     `json:"index_key"`
	Status     string          `json:"status"`
	Deposed    string          `json:"deposed"`
	Attributes json.RawMessage `json:"attributes"`
	Sensitive  [][]pathStep    `json:"sensitive_attributes"`
}

// readResource reads the next resource. It adds the attributes to the state's digest, and the sensitive ones to its Secrets.
func (s *State) readResource(stream jsonstream.Reader) (resource, error) {
	var res resource
	err := stream.Members(func(key string) error {
		switch key {
		case "module":
			return stream.Decode(&res.module)
		case "mode":
			return stream.Decode(&res.mode)
		case "type":
			return stream.Decode(&res.kind)
		case "name":
			return stream.Decode(&res.name)
		case "instances":
			return jsonstream.DecodeEach(stream, func(object instance) {
				for _, path := range object.Sensitive {
					s.Secrets = append(s.Secrets, valueAt(object.Attributes, path))
				}
				s.objects.Write(object.Attributes)
				object.Attributes, object.Sensitive = nil, nil
				res.instances = append(res.instances, object)
			})
		}
		return stream.Skip()
	})
	return res, err
}

// addManaged counts and lists the objects of a resource, unless it is a data source.
func (s *State) addManaged(res resource) {
	if res.mode != "managed" {
		return
	}
	for _, object := range res.instances {
		s.Resources++
		if object.Deposed != "" {
			continue
		}
		address := res.address(object.Key)
		s.Addresses = append(s.Addresses, address)
		if object.Status == "tainted" {
			s.Tainted = append(s.Tainted, address)
		}
	}
}

// instanceKey is an instance's key as an address ends with it, such as [0] or ["a"].
type instanceKey string

// UnmarshalJSON reads a state's index_key.
func (k *instanceKey) UnmarshalJSON(data []byte) error {
	var text string
	if string(data) == "null" {
		return nil
	} else if json.Unmarshal(data, &text) == nil {
		data = hclwrite.TokensForValue(cty.StringVal(text)).Bytes()
	} else if _, err := strconv.Atoi(string(data)); err != nil {
		return errors.New("an index_key is neither a string nor a whole number")
	}
	*k = instanceKey("[" + string(data) + "]")
	return nil
}
