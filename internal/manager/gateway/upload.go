package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/manager/policy"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// maxInlineStateBytes is the largest state that fits in the ledger itself.
const maxInlineStateBytes = 700 << 10

func (g *Gateway) putState(c *call) error {
	return g.putVersion(c, policy.AddUploadedVersion)
}

func (g *Gateway) putRescue(c *call) error {
	return g.putVersion(c, func(l *ledger.Ledger, v ledger.Version) error {
		l.Rescued = &v
		policy.ReportUnsavedState(l.Run, "The backend did not take the state. A copy is safe in the cluster, and the runner keeps trying to push it. Make the backend reachable and writable.")
		return nil
	})
}

// putVersion stores a state, and calls add to put it in the ledger. Only a run that was told to write may send one.
func (g *Gateway) putVersion(c *call, add func(*ledger.Ledger, ledger.Version) error) error {
	var info protocol.StateInfo
	return g.upload(c, upload{
		allowed: (*ledger.Run).Writing, whyNot: "the run's current step does not write state",
		receive: func() (ledger.Blob, error) {
			if err := json.Unmarshal([]byte(c.Header.Get(protocol.HeaderState)), &info); err != nil {
				return ledger.Blob{}, &refusal{http.StatusBadRequest, "header " + protocol.HeaderState + " does not describe the state"}
			}
			blob, err := g.receiveState(c)
			if apierrors.IsForbidden(err) {
				err = g.cannotStore(c, err)
			}
			return blob, err
		},
		refer: func(l *ledger.Ledger, blob ledger.Blob) error {
			return add(l, ledger.Version{Blob: blob, Lineage: info.Lineage, Serial: info.Serial, Resources: info.Resources, Time: time.Now(), Run: l.Run.Name})
		},
	})
}

// receiveState stores the call's body. A terminating namespace takes no new Secret but lets the ledger be written, so
// the last state of an apply that it interrupts goes in there.
func (g *Gateway) receiveState(c *call) (ledger.Blob, error) {
	head, err := io.ReadAll(io.LimitReader(c.Body, maxInlineStateBytes))
	if err != nil {
		return ledger.Blob{}, err
	}
	if !bytes.HasPrefix(head, []byte{0x1f, 0x8b}) {
		return ledger.Blob{}, &refusal{http.StatusBadRequest, "the body is not gzipped"}
	}
	blob, err := g.Store.Put(c.Context(), c.key, store.KindState, io.MultiReader(bytes.NewReader(head), c.Body))
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) && len(head) < maxInlineStateBytes {
		return ledger.Blob{Inline: head, Size: int64(len(head))}, nil
	}
	return blob, err
}

// upload is one kind of data that a runner sends.
type upload struct {
	// allowed says whether the run may send it now. If not, whyNot is the text of the refusal.
	allowed func(*ledger.Run) bool
	whyNot  string
	// receive stores the body, and refer makes the ledger refer to it or says why not.
	receive func() (ledger.Blob, error)
	refer   func(*ledger.Ledger, ledger.Blob) error
}

// upload stores a body and makes the ledger refer to it, or drops it again. It goes on if the runner hangs up, as
// it does at the end of an apply, so that no data is left which nothing refers to.
func (g *Gateway) upload(c *call, u upload) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context()), readTimeout+time.Minute)
	defer cancel()
	c.Request = c.WithContext(ctx)
	check := func(entry *store.Entry) error {
		if err := authorize(c, entry); err != nil || u.allowed(entry.Run) {
			return err
		}
		return &refusal{http.StatusConflict, u.whyNot}
	}
	entry, err := g.loadAuthorized(c, g.API)
	if err == nil {
		err = check(entry)
	}
	if err != nil {
		return err
	}
	blob, err := u.receive()
	if err != nil {
		return err
	}
	err = g.update(c, entry, func(entry *store.Entry) ([]*store.Packed, error) {
		if err := check(entry); err != nil {
			return nil, err
		}
		if err := u.refer(entry.Ledger, blob); err != nil {
			return nil, &refusal{http.StatusConflict, err.Error()}
		}
		return nil, nil
	})
	if _, refused := errors.AsType[*refusal](err); refused || store.IsConflict(err) {
		g.drop(c, blob)
	}
	return err
}

// cannotStore shows on the run that its state is not safe, and tells the runner so.
func (g *Gateway) cannotStore(c *call, cause error) error {
	why := policy.RefusalCause(cause.Error())
	err := g.update(c, nil, func(entry *store.Entry) ([]*store.Packed, error) {
		if err := authorize(c, entry); err != nil {
			return nil, err
		}
		policy.ReportUnsavedState(entry.Run, "The state cannot be stored: "+why+". The apply is interrupted, and pod "+entry.Run.Pod.Name+
			" holds the only copy and keeps trying. Make room for Secrets, and do not delete that pod.")
		return nil, nil
	})
	return errors.Join(&refusal{http.StatusInsufficientStorage, why}, err)
}

func (g *Gateway) putSource(c *call) error {
	return g.upload(c, upload{
		allowed: func(run *ledger.Run) bool { return run.NewDestroyInputs != nil }, whyNot: "the run keeps no copy of its source",
		receive: func() (ledger.Blob, error) {
			blob, err := g.Store.Put(c.Context(), c.key, store.KindInputs, c.Body)
			if apierrors.IsForbidden(err) {
				err = &refusal{http.StatusConflict, "the copy of the source cannot be stored: " + policy.RefusalCause(err.Error())}
			}
			return blob, err
		},
		refer: func(l *ledger.Ledger, blob ledger.Blob) error {
			l.Run.NewDestroyInputs.Source = blob
			return nil
		},
	})
}
