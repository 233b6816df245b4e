package testenv

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// logHandler is the part of a kubelet's API that lies behind `kubectl logs`.
func (n *Node) logHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		p := n.find(client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")})
		if p == nil || !closed(p.started) {
			http.Error(w, "the container is waiting to start", http.StatusBadRequest)
			return
		}
		sent := 0
		if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil {
			lines := slices.Collect(strings.Lines(p.Output()))
			sent = len(strings.Join(lines[:max(0, len(lines)-tail)], ""))
		}
		for {
			last := r.FormValue("follow") != "true" || closed(p.exited)
			written, err := io.WriteString(w, p.Output()[sent:])
			sent += written
			if last || err != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
			select {
			case <-r.Context().Done():
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	})
	return mux
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
