package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/driftsafe/driftsafe/internal/ledger"
	"github.com/driftsafe/driftsafe/internal/protocol"
	"github.com/driftsafe/driftsafe/internal/store"
)

// What one caller may ask of a replica.
const (
	callsPerSecond, callBurst       = 25, 100
	refusalsPerSecond, refusalBurst = 5, 50
	callsAtOnce                     = 6
	callersRemembered               = 4096
)

// limiter keeps a caller that sends too much from slowing the API server or other runners. Each token has its own
// rate. Made-up tokens are new each time, so refusals also count against the address that they come from.
type limiter struct {
	mu      sync.Mutex
	callers *lru.Cache
}

type caller struct {
	rate   *rate.Limiter
	active int
	// known says that the token has been accepted before.
	known bool
}

// get returns the limits of a token or an address. The limiter must be locked.
func (l *limiter) get(id string, perSecond rate.Limit, burst int) *caller {
	if l.callers == nil {
		l.callers = lru.New(callersRemembered)
	}
	if found, ok := l.callers.Get(id); ok {
		return found.(*caller)
	}
	c := &caller{rate: rate.NewLimiter(perSecond, burst)}
	l.callers.Add(id, c)
	return c
}

// admit serves a call that has a token, names a ledger that could exist, and is within its limits.
func (g *Gateway) admit(c *call, serve func() error) error {
	bearer, found := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer ")
	if !found || bearer == "" {
		return errUnauthenticated
	}
	c.token = bearer
	if len(validation.IsDNS1123Label(c.key.Namespace))+len(validation.IsDNS1123Subdomain(c.key.State)) > 0 || !g.Resolver.Serves(c.key.Namespace) {
		return errForbidden
	}
	host, _, _ := net.SplitHostPort(c.RemoteAddr) // without one, all such callers share a limit
	l := &g.limits
	l.mu.Lock()
	token, address := l.get(string(hash(c.token)), callsPerSecond, callBurst), l.get(host, refusalsPerSecond, refusalBurst)
	allowed := token.active < callsAtOnce && (token.known || address.rate.Tokens() >= 1) && token.rate.Allow()
	if allowed {
		token.active++
	}
	l.mu.Unlock()
	if !allowed {
		return errBusy
	}
	var err error
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		token.active--
		token.known = token.known || err == nil
		// The route for the next run answers errClosed to every token that it does not know.
		if errors.Is(err, errForbidden) || errors.Is(err, errUnauthenticated) || errors.Is(err, errClosed) && !token.known {
			address.rate.Allow() // uses up one of the refusals that the address is allowed
		}
	}()
	err = serve()
	return err
}

func hash(credential string) []byte {
	sum := sha256.Sum256([]byte(credential))
	return sum[:]
}

// hasCredential says whether the credential is the pod's.
func hasCredential(pod *ledger.Pod, credential string) bool {
	return pod != nil && subtle.ConstantTimeCompare(pod.Credential, hash(credential)) == 1
}

// authorize checks that the call comes from the runner of the run that it names, and that the run is open.
func authorize(c *call, entry *store.Entry) error {
	switch run := entry.Run; {
	case run == nil || !hasCredential(run.Pod, c.token) || run.Name != c.PathValue("run"):
		return errForbidden
	case !entry.RunOpen():
		return errClosed
	case !run.Started():
		return errForbidden
	}
	return nil
}

// loadAuthorized loads the entry of the call's run, which is the ledger or a preview's record, and authorizes the call.
// It sets the call's key to that entry's.
func (g *Gateway) loadAuthorized(c *call, from client.Reader) (*store.Entry, error) {
	c.key.Preview = ""
	entry, err := g.load(c, from)
	if err != nil {
		return nil, err
	}
	err = authorize(c, entry)
	name := c.PathValue("run")
	if !errors.Is(err, errForbidden) || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return entry, err
	}
	c.key.Preview = name
	if entry, err = g.load(c, from); err != nil {
		return nil, err
	}
	return entry, authorize(c, entry)
}

// identify returns the pod that the call's projected token belongs to, and the name of that pod's Job. For the pod of a
// preview, it sets the call's key to that preview's.
func (g *Gateway) identify(c *call) (pod ledger.Pod, jobName string, err error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: c.token, Audiences: []string{protocol.Audience}}}
	if err := g.API.Create(c.Context(), review); err != nil {
		return pod, "", err
	}
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, protocol.Audience) {
		return pod, "", errUnauthenticated
	}
	user := review.Status.User
	names, uids := user.Extra[serviceaccount.PodNameKey], user.Extra[serviceaccount.PodUIDKey]
	if namespace, _, err := serviceaccount.SplitUsername(user.Username); err != nil || namespace != c.key.Namespace || len(names) != 1 || len(uids) != 1 {
		return pod, "", errForbidden
	}
	var object corev1.Pod
	if err := g.API.Get(c.Context(), client.ObjectKey{Namespace: c.key.Namespace, Name: names[0]}, &object); client.IgnoreNotFound(err) != nil {
		return pod, "", err
	}
	owner := metav1.GetControllerOf(&object)
	if string(object.UID) != uids[0] || owner == nil || owner.Kind != "Job" {
		return pod, "", errForbidden
	}
	c.key.Preview = object.Labels[store.PreviewLabel]
	return ledger.Pod{Name: object.Name, UID: uids[0], Node: object.Spec.NodeName}, owner.Name, nil
}
