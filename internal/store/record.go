package store

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// Record is what is kept of a run once its pod is gone. It is deleted with its WorkspaceRun.
type Record struct {
	Log string `json:"log"`
	// Plan is the run's last plan, or the one that it applied. One that needed no approval may be only an outline.
	Plan *plan.Plan `json:"plan,omitempty"`
}

// PutRecord stores a run's record, unless it has one.
func (s *Store) PutRecord(ctx context.Context, key Key, run *v1alpha1.WorkspaceRun, record Record) error {
	plain, err := json.Marshal(record)
	if err != nil {
		return err
	}
	owner := metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.RunKind, Name: run.Name, UID: run.UID}
	err = s.write(ctx, key, chunked(recordName(run.Name), KindRecord, compress(plain)), []metav1.OwnerReference{owner})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Record reads a run's record. It appears a moment after the run finishes; the error is NotFound until then, and for
// a run whose runner was lost or never started.
func (s *Store) Record(ctx context.Context, namespace, run string) (Record, error) {
	var data []byte
	for i := 0; len(data) == i*chunkBytes; i++ {
		chunk, err := s.chunk(ctx, namespace, recordName(run), i)
		if err != nil && (i == 0 || !apierrors.IsNotFound(err)) {
			return Record{}, err
		}
		data = append(data, chunk...)
	}
	var record Record
	return record, unpack(data, maxValueBytes, &record)
}

func recordName(run string) string { return "driftsafe-" + run + "-" + string(KindRecord) }
