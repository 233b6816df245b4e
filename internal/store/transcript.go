package store

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/api/v1alpha1"
	"github.com/driftsafe/driftsafe/internal/plan"
)

// Transcript is the log and the plan of a finished run. It is deleted with its WorkspaceRun.
type Transcript struct {
	Log string `json:"log"`
	// Plan is the run's last plan, or the one that it applied. One that needed no approval may be only an outline.
	Plan *plan.Plan `json:"plan,omitempty"`
}

// PutTranscript stores a run's transcript, unless it has one.
func (s *Store) PutTranscript(ctx context.Context, key Key, run *v1alpha1.WorkspaceRun, transcript Transcript) error {
	plain, err := json.Marshal(transcript)
	if err != nil {
		return err
	}
	err = s.write(ctx, key.WithPreview(""), chunked(secretName(run.Name, KindTranscript), KindTranscript, compress(plain)), ownedByRun(run))
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Transcript reads a run's transcript. It appears a moment after the run finishes; the error is NotFound until then, and for
// a run whose runner was lost or never started.
func (s *Store) Transcript(ctx context.Context, namespace, run string) (Transcript, error) {
	var data []byte
	for i := 0; len(data) == i*chunkBytes; i++ {
		chunk, err := s.chunk(ctx, namespace, secretName(run, KindTranscript), i)
		if err != nil && (i == 0 || !apierrors.IsNotFound(err)) {
			return Transcript{}, err
		}
		data = append(data, chunk...)
	}
	return unpack[Transcript](data)
}
