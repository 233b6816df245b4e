// Package jsonstream reads a large JSON text piece by piece, so that only one piece is in memory at a time.
package jsonstream

import (
	"encoding/json"
	"fmt"
	"io"
)

// Reader walks through objects and arrays. Each function that it calls must read exactly one value, with Decode,
// Skip or one of the other methods.
type Reader struct{ *json.Decoder }

// New returns a Reader that keeps numbers exact.
func New(r io.Reader) Reader {
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	return Reader{decoder}
}

// Elements calls read for each element of the next value, which must be an array or null.
func (r Reader) Elements(read func() error) error { return r.each('[', read) }

// Members calls read for each member of the next value, which must be an object or null.
func (r Reader) Members(read func(key string) error) error {
	return r.each('{', func() error {
		key, err := r.Token()
		if err != nil {
			return err
		}
		return read(fmt.Sprint(key))
	})
}

// Member calls read for one member of the next object, and skips the others.
func (r Reader) Member(name string, read func() error) error {
	return r.Members(func(key string) error {
		if key == name {
			return read()
		}
		return r.Skip()
	})
}

// Skip reads the next value and keeps nothing of it.
func (r Reader) Skip() error { return r.Decode(&Ignored{}) }

// DecodeEach decodes each element of the next array, and passes it to use.
func DecodeEach[T any](r Reader, use func(T)) error {
	return r.Elements(func() error {
		var element T
		if err := r.Decode(&element); err != nil {
			return err
		}
		use(element)
		return nil
	})
}

func (r Reader) each(open json.Delim, read func() error) error {
	token, err := r.Token()
	if err != nil || token == nil {
		return err
	}
	if token != open {
		return fmt.Errorf("expected %s before byte %d", open, r.InputOffset())
	}
	for r.More() {
		if err := read(); err != nil {
			return err
		}
	}
	_, err = r.Token()
	return err
}

// Ignored accepts any JSON value and keeps nothing of it.
type Ignored struct{}

// UnmarshalJSON implements json.Unmarshaler.
func (*Ignored) UnmarshalJSON([]byte) error { return nil }
