package gateway

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/internal/fetch"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/source"
)

func (g *Gateway) getState(c *call) error {
	return g.getVersion(c, (*ledger.Ledger).Current)
}

func (g *Gateway) getRescue(c *call) error {
	return g.getVersion(c, func(l *ledger.Ledger) *ledger.Version { return l.Rescued })
}

func (g *Gateway) getVersion(c *call, pick func(*ledger.Ledger) *ledger.Version) error {
	entry, err := g.loadAuthorized(c, g.API)
	if err != nil {
		return err
	}
	version := pick(entry.Ledger)
	if version == nil {
		c.reply.WriteHeader(http.StatusNoContent)
		return nil
	}
	err = g.send(c, version.Blob)
	if _, missing := errors.AsType[*refusal](err); !missing && !errors.Is(err, errCutShort) {
		return err
	}
	// An apply beside a preview may just have replaced that version. The runner then asks again.
	entry, loadErr := g.load(c, g.API)
	isGone := loadErr == nil && pick(entry.Ledger) != nil && pick(entry.Ledger).Blob.Name == version.Blob.Name
	switch {
	case isGone:
		return endAnswer(err)
	case errors.Is(err, errCutShort):
		panic(http.ErrAbortHandler)
	}
	return cmp.Or[error](loadErr, errBusy)
}

// errCutShort says that a later chunk is missing, when it is too late to answer with a refusal.
var errCutShort = errors.New("a later chunk of the stored data is missing")

// endAnswer lets an answer that was cut short end in order. The runner then finds the data damaged, and does not ask again.
func endAnswer(err error) error {
	if errors.Is(err, errCutShort) {
		return nil
	}
	return err
}

// send answers with a blob. If an error that may pass keeps it from sending all of it, it breaks the connection.
func (g *Gateway) send(c *call, blob ledger.Blob) error {
	sent, err := io.Copy(c.reply, g.Store.Open(c.Context(), c.key, blob))
	switch {
	case sent > 0 && apierrors.IsNotFound(err):
		return errCutShort
	case sent > 0 && err != nil:
		panic(http.ErrAbortHandler)
	case apierrors.IsNotFound(err):
		return &refusal{http.StatusNotFound, "stored data is missing: " + err.Error()}
	}
	return err
}

// getSource answers with the stored copy of the source, or relays the Flux artifact that the run is pinned to.
func (g *Gateway) getSource(c *call) error {
	entry, err := g.loadAuthorized(c, g.API)
	if err != nil {
		return err
	}
	if entry.Run.UsesDestroyInputs && entry.DestroyInputs != nil && entry.DestroyInputs.Source.Chunks > 0 {
		return endAnswer(g.send(c, entry.DestroyInputs.Source))
	}
	ws, err := g.workspace(c, entry.Run)
	if err != nil {
		return err
	}
	if ws.Spec.Source.Flux == nil {
		return &refusal{http.StatusNotFound, "the workspace has no Flux source"}
	}
	artifact, err := g.Resolver.Artifact(c.Context(), ws)
	if obstacle, is := errors.AsType[*policy.Obstacle](err); is {
		return &refusal{http.StatusNotFound, obstacle.Message}
	} else if err != nil {
		return err
	}
	if artifact.Pin != entry.Run.Source.Pin {
		return &refusal{http.StatusNotFound, "the Flux source has moved on from the artifact that this run is pinned to"}
	}
	return relay(c, artifact.URL, artifact.Pin)
}

// relay passes on an artifact only after it has verified it, so that a runner never sees any other answer that the
// manager can get from the network.
func relay(c *call, url, digest string) error {
	file, err := os.CreateTemp("", "artifact")
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	err = fetch.CopyArtifact(c.Context(), file, url, digest)
	if problem, is := errors.AsType[*source.Error](err); is && problem.Retryable {
		return &refusal{http.StatusNotFound, problem.Message}
	} else if is {
		return &refusal{http.StatusUnprocessableEntity, problem.Message}
	} else if err != nil {
		return err
	}
	c.reply.Header().Set("Content-Type", "application/gzip")
	http.ServeContent(c.reply, c.Request, "", time.Time{}, file)
	return nil
}
