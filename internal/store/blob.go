package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
)

const (
	// chunkBytes leaves room under a Secret's limit of 1 MiB.
	chunkBytes = 1000 << 10
	// A packed blob of up to inlineBytes is stored in the ledger itself, which saves a Secret.
	inlineBytes = 4 << 10
	// maxValueBytes and maxLedgerBytes bound what is read, once it is decompressed.
	maxValueBytes  = 2 * protocol.MaxReportBytes
	maxLedgerBytes = 8 << 20
)

// Packed is a value that is ready to be stored. Save writes it if the ledger refers to its Blob.
type Packed struct {
	Blob ledger.Blob
	kind Kind
	data []byte
}

// Pack prepares a value for Save.
func Pack[T any](key Key, kind Kind, value T) (*Packed, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	data := compress(plain)
	if len(data) <= inlineBytes {
		return &Packed{Blob: ledger.Blob{Inline: data, Size: int64(len(data))}}, nil
	}
	return chunked(blobName(key, kind), kind, data), nil
}

func chunked(name string, kind Kind, data []byte) *Packed {
	blob := ledger.Blob{Name: name, Size: int64(len(data)), Chunks: (len(data) + chunkBytes - 1) / chunkBytes}
	return &Packed{Blob: blob, kind: kind, data: data}
}

// Get reads a value that Pack prepared.
func Get[T any](ctx context.Context, s *Store, key Key, blob ledger.Blob) (T, error) {
	data, err := io.ReadAll(s.Open(ctx, key, blob))
	if err != nil {
		var none T
		return none, err
	}
	return unpack[T](data)
}

// Put stores gzipped data, one chunk at a time. Nothing uses it until a saved ledger refers to the Blob; if none
// will, the caller drops it.
func (s *Store) Put(ctx context.Context, key Key, kind Kind, gzipped io.Reader) (ledger.Blob, error) {
	return s.put(ctx, key, kind, blobName(key, kind), gzipped, nil)
}

func (s *Store) write(ctx context.Context, key Key, p *Packed, owners []metav1.OwnerReference) error {
	_, err := s.put(ctx, key, p.kind, p.Blob.Name, bytes.NewReader(p.data), owners)
	return err
}

func (s *Store) put(ctx context.Context, key Key, kind Kind, name string, r io.Reader, owners []metav1.OwnerReference) (ledger.Blob, error) {
	blob := ledger.Blob{Name: name}
	for {
		chunk, err := io.ReadAll(io.LimitReader(r, chunkBytes))
		if err == nil && len(chunk) > 0 {
			secret := newSecret(key, kind, chunkName(name, blob.Chunks))
			secret.Immutable, secret.OwnerReferences = new(true), owners
			secret.Data = map[string][]byte{dataKey: chunk}
			if err = s.client.Create(ctx, secret); err == nil {
				blob.Chunks++
				blob.Size += int64(len(chunk))
			}
		}
		if err != nil {
			return ledger.Blob{}, errors.Join(err, s.Drop(context.WithoutCancel(ctx), key, blob))
		}
		if len(chunk) < chunkBytes {
			return blob, nil
		}
	}
}

// Open returns a blob's gzipped data. Only one chunk at a time is in memory.
func (s *Store) Open(ctx context.Context, key Key, blob ledger.Blob) io.Reader {
	return &chunkReader{rest: blob.Inline, count: blob.Chunks, get: func(i int) ([]byte, error) {
		return s.chunk(ctx, key.Namespace, blob.Name, i)
	}}
}

func (s *Store) chunk(ctx context.Context, namespace, name string, i int) ([]byte, error) {
	secret := &corev1.Secret{}
	err := s.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: s.chunkPrefix + chunkName(name, i)}, secret)
	return secret.Data[dataKey], err
}

type chunkReader struct {
	get         func(i int) ([]byte, error)
	next, count int
	rest        []byte
}

func (r *chunkReader) Read(p []byte) (n int, err error) {
	for len(r.rest) == 0 {
		if r.next == r.count {
			return 0, io.EOF
		}
		if r.rest, err = r.get(r.next); err != nil {
			return 0, err
		}
		r.next++
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// CanPut tests, without writing anything, whether a quota or a policy would refuse a new state.
func (s *Store) CanPut(ctx context.Context, key Key) error {
	return s.client.Create(ctx, newSecret(key, KindState, chunkName(blobName(key, KindState), 0)), client.DryRunAll)
}

func blobName(key Key, kind Kind) string {
	return key.name(kind) + "-" + strings.ToLower(rand.Text()[:10])
}

func chunkName(blob string, i int) string { return blob + "-" + strconv.Itoa(i) }

// A gzip writer takes a megabyte, and a ledger is written at every step.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func compress(plain []byte) []byte {
	var out bytes.Buffer
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&out)
	_, _ = w.Write(plain) // a bytes.Buffer takes every write
	_ = w.Close()
	return out.Bytes()
}

// decompress reads up to limit bytes of gzipped data.
func decompress(data []byte, limit int64) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("damaged data: %w", err)
	}
	plain, err := io.ReadAll(io.LimitReader(r, limit))
	if err != nil {
		return nil, fmt.Errorf("damaged data: %w", err)
	}
	return plain, nil
}

// unpack reads a value from its gzipped JSON.
func unpack[T any](data []byte) (T, error) {
	var value T
	plain, err := decompress(data, maxValueBytes)
	if err == nil {
		err = json.Unmarshal(plain, &value)
	}
	return value, err
}

// Outputs reads the ledger's root outputs.
func (s *Store) Outputs(ctx context.Context, e *Entry) (map[string]ledger.Output, error) {
	if e.Outputs.Digest == "" {
		return map[string]ledger.Output{}, nil
	}
	return Get[map[string]ledger.Output](ctx, s, e.Key, e.Outputs.Blob)
}
