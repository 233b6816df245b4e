package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/internal/diagnose"
	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/source"
	"github.com/driftsafe/driftsafe/internal/store"
)

// lastResortBytes is the largest state that fits in the ledger itself.
const lastResortBytes = 700 << 10

func (g *Gateway) getState(c *call) error {
	return g.getVersion(c, (*ledger.Ledger).Current)
}

func (g *Gateway) getRescue(c *call) error {
	return g.getVersion(c, func(l *ledger.Ledger) *ledger.Version { return l.Rescued })
}

func (g *Gateway) getVersion(c *call, pick func(*ledger.Ledger) *ledger.Version) error {
	entry, err := g.authorized(c)
	if err != nil {
		return err
	}
	if version := pick(entry.Ledger); version != nil {
		return g.send(c, version.Blob)
	}
	c.reply.WriteHeader(http.StatusNoContent)
	return nil
}

// send answers with a blob. It never passes off a part for the whole.
func (g *Gateway) send(c *call, blob ledger.Blob) error {
	sent, err := io.Copy(c.reply, g.Store.Open(c.Context(), c.key, blob))
	if err != nil && sent > 0 {
		panic(http.ErrAbortHandler)
	}
	if apierrors.IsNotFound(err) {
		return &refusal{http.StatusNotFound, "stored data is missing: " + err.Error()}
	}
	return err
}

func (g *Gateway) putState(c *call) error {
	return g.putVersion(c, policy.Mirror)
}

func (g *Gateway) putRescue(c *call) error {
	return g.putVersion(c, func(l *ledger.Ledger, v ledger.Version) error {
		l.Rescued, l.Run.Reason = &v, string(diagnose.StateNotSaved)
		l.Run.Message = "The backend did not take the state. A copy is safe in the cluster, and the runner keeps trying to push it. Make the backend reachable and writable."
		return nil
	})
}

// putVersion stores a state, and lets add refer to it. Only a run that was told to write may.
func (g *Gateway) putVersion(c *call, add func(*ledger.Ledger, ledger.Version) error) error {
	writing := func(entry *store.Entry) error {
		if err := authorize(c, entry); err != nil || entry.Run.Writing() {
			return err
		}
		return &refusal{http.StatusConflict, "the run's current step does not write state"}
	}
	entry, err := g.load(c, g.API)
	if err == nil {
		err = writing(entry)
	}
	if err != nil {
		return err
	}
	var info protocol.StateInfo
	if err := json.Unmarshal([]byte(c.Header.Get(protocol.HeaderState)), &info); err != nil {
		return &refusal{http.StatusBadRequest, "header " + protocol.HeaderState + " does not describe the state"}
	}
	version := ledger.Version{Lineage: info.Lineage, Serial: info.Serial, Resources: info.Resources, Time: time.Now(), Run: entry.Run.Name}
	if version.Blob, err = g.receiveState(c); apierrors.IsForbidden(err) {
		return g.cannotStore(c, err)
	} else if err != nil {
		return err
	}
	return g.refer(c, entry, version.Blob, func(entry *store.Entry) error {
		if err := writing(entry); err != nil {
			return err
		}
		if err := add(entry.Ledger, version); err != nil {
			return &refusal{http.StatusConflict, err.Error()}
		}
		return nil
	})
}

// receiveState stores the call's body. A terminating namespace takes no new Secret but lets the ledger be written, so
// the last state of an apply that it interrupts goes in there.
func (g *Gateway) receiveState(c *call) (ledger.Blob, error) {
	head, err := io.ReadAll(io.LimitReader(c.Body, lastResortBytes))
	if err != nil {
		return ledger.Blob{}, err
	}
	if !bytes.HasPrefix(head, []byte{0x1f, 0x8b}) {
		return ledger.Blob{}, &refusal{http.StatusBadRequest, "the body is not gzipped"}
	}
	blob, err := g.Store.Put(c.Context(), c.key, store.KindState, io.MultiReader(bytes.NewReader(head), c.Body))
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) && len(head) < lastResortBytes {
		return ledger.Blob{Inline: head, Size: int64(len(head))}, nil
	}
	return blob, err
}

// refer makes the ledger refer to a blob that was just stored, and drops the blob if that is refused.
func (g *Gateway) refer(c *call, entry *store.Entry, blob ledger.Blob, edit func(*store.Entry) error) error {
	err := g.update(c, entry, func(entry *store.Entry) ([]*store.Packed, error) { return nil, edit(entry) })
	if _, refused := errors.AsType[*refusal](err); refused || store.IsConflict(err) {
		g.drop(c, blob)
	}
	return err
}

// cannotStore shows on the run that its state is not safe, and tells the runner so.
func (g *Gateway) cannotStore(c *call, cause error) error {
	why := policy.Refused(cause.Error())
	err := g.update(c, nil, func(entry *store.Entry) ([]*store.Packed, error) {
		if err := authorize(c, entry); err != nil {
			return nil, err
		}
		entry.Run.Reason = string(diagnose.StateNotSaved)
		entry.Run.Message = "The state cannot be stored: " + why + ". The apply is interrupted, and pod " + entry.Run.PodName +
			" holds the only copy and keeps trying. Make room for Secrets, and do not delete that pod."
		return nil, nil
	})
	return errors.Join(&refusal{http.StatusInsufficientStorage, why}, err)
}

func (g *Gateway) putSource(c *call) error {
	keeping := func(entry *store.Entry) error {
		if err := authorize(c, entry); err != nil || entry.Run.Keep != nil {
			return err
		}
		return &refusal{http.StatusConflict, "the run keeps no copy of its source"}
	}
	entry, err := g.load(c, g.API)
	if err == nil {
		err = keeping(entry)
	}
	if err != nil {
		return err
	}
	blob, err := g.Store.Put(c.Context(), c.key, store.KindInputs, c.Body)
	if apierrors.IsForbidden(err) {
		return &refusal{http.StatusConflict, "the copy of the source cannot be stored: " + policy.Refused(err.Error())}
	} else if err != nil {
		return err
	}
	return g.refer(c, entry, blob, func(entry *store.Entry) error {
		if err := keeping(entry); err != nil {
			return err
		}
		entry.Run.Keep.Source = blob
		return nil
	})
}

// getSource answers with the stored copy of the source, or relays the Flux artifact that the run is pinned to.
func (g *Gateway) getSource(c *call) error {
	entry, err := g.authorized(c)
	if err != nil {
		return err
	}
	if entry.Run.FromKept && entry.Kept != nil && entry.Kept.Source.Chunks > 0 {
		return g.send(c, entry.Kept.Source)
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
	err = source.CopyArtifact(c.Context(), file, url, digest)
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
