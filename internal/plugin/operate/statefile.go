package operate

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/driftsafe/driftsafe/internal/plan"
	"github.com/driftsafe/driftsafe/internal/tfstate"
)

const (
	// maxStateFileBytes bounds a state file that is read into memory.
	maxStateFileBytes = 1 << 30
	gzipMagic         = "\x1f\x8b"
)

var errEncrypted = fmt.Errorf("%w: OpenTofu encrypted this state; pull it, use `tofu state` with its key, and push it", ErrRefused)

// StateFile is a state file of Terraform or OpenTofu.
type StateFile struct {
	data []byte
	head *tfstate.State
	// addresses has the address of each instance of each resource, in the file's order.
	addresses [][]string
}

// ReadStateFile reads and validates a state file, which may be gzipped.
func ReadStateFile(r io.Reader) (*StateFile, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		var err error
		if r, err = gzip.NewReader(buffered); err != nil {
			return nil, fmt.Errorf("reading the state: %w", err)
		}
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxStateFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	if len(data) > maxStateFileBytes {
		return nil, errors.New("the state is over 1 GiB; give the module a backend of its own")
	}
	return parseStateFile(data)
}

func parseStateFile(data []byte) (*StateFile, error) {
	const hint = "give the output of `terraform state pull`, or a terraform.tfstate"
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the state file is empty; " + hint)
	}
	head, addresses, err := tfstate.ReadWithAddresses(bytes.NewReader(data))
	other, otherFormat := errors.AsType[*tfstate.FormatError](err)
	switch {
	case otherFormat && other.Version != 0:
		return nil, fmt.Errorf("the state has format %d, and format %d is needed; pull it with Terraform 1.x or OpenTofu", other.Version, tfstate.Format)
	case err != nil && !otherFormat:
		return nil, fmt.Errorf("this is no state file (%w); %s", err, hint)
	case otherFormat || head.Lineage == "":
		return nil, errors.New("this is no state file, since it has no version or no lineage; " + hint)
	}
	return &StateFile{data: data, head: head, addresses: addresses}, nil
}

func (f *StateFile) encrypted() bool { return f.head.Encrypted }

// Addresses lists the instances that lie within any of some addresses, or with none all instances.
func (f *StateFile) Addresses(within ...string) ([]string, error) {
	if f.encrypted() {
		return nil, errEncrypted
	}
	within, err := canonicalAddresses(within)
	if err != nil {
		return nil, err
	}
	found := []string{}
	for _, resource := range f.addresses {
		for _, address := range resource {
			if len(within) == 0 || slices.ContainsFunc(within, func(outer string) bool { return plan.Within(address, outer) }) {
				found = append(found, address)
			}
		}
	}
	for _, outer := range within {
		if !slices.ContainsFunc(found, func(address string) bool { return plan.Within(address, outer) }) {
			return nil, fmt.Errorf("%w: the state has nothing at %s; see `kubectl driftsafe state list`", ErrRefused, outer)
		}
	}
	return slices.Compact(found), nil
}

// managed counts the managed instances.
func (f *StateFile) managed() int32 { return f.head.Resources }

// object is a JSON object whose members stay as they were written.
type object map[string]json.RawMessage

// with returns the file with one member of its top level replaced.
func (f *StateFile) with(name string, value json.RawMessage) (*StateFile, error) {
	var top object
	if err := json.Unmarshal(f.data, &top); err != nil {
		return nil, err
	}
	top[name] = value
	data, err := json.MarshalIndent(top, "", "  ")
	if err != nil {
		return nil, err
	}
	return parseStateFile(append(data, '\n'))
}

// after returns the file with a serial above the given one. An encrypted file keeps its own, which is sealed.
func (f *StateFile) after(serial int64) (*StateFile, error) {
	if f.head.Serial > serial || f.encrypted() {
		return f, nil
	}
	return f.with("serial", strconv.AppendInt(nil, serial+1, 10))
}

// without returns the file without the instances at these exact addresses.
func (f *StateFile) without(addresses []string) (*StateFile, error) {
	var all struct {
		Resources []object `json:"resources"`
	}
	if err := json.Unmarshal(f.data, &all); err != nil {
		return nil, err
	}
	addresses = slices.Sorted(slices.Values(addresses))
	resources := []object{}
	for r, resource := range f.addresses {
		if len(resource) == 0 {
			continue
		}
		var instances, kept []json.RawMessage
		if err := json.Unmarshal(all.Resources[r]["instances"], &instances); err != nil {
			return nil, err
		}
		for i, instance := range instances {
			if _, removed := slices.BinarySearch(addresses, resource[i]); !removed {
				kept = append(kept, instance)
			}
		}
		if len(kept) > 0 {
			var err error
			if all.Resources[r]["instances"], err = json.Marshal(kept); err != nil {
				return nil, err
			}
			resources = append(resources, all.Resources[r])
		}
	}
	value, err := json.Marshal(resources)
	if err != nil {
		return nil, err
	}
	return f.with("resources", value)
}

func (f *StateFile) gzipped() io.Reader {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(f.data) // a bytes.Buffer takes every write
	_ = w.Close()
	return &out
}
