// Package certs issues and rotates the gateway's certificate. All replicas share the certificate authorities, which
// are in one Secret. Each replica issues its own short-lived certificate. A new authority is added to the trusted
// bundle long before it signs anything, because a runner trusts only the bundle that its pod was created with.
package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/driftsafe/driftsafe/internal/store"
)

// secretName is the Secret of the authorities, in the manager's namespace.
const secretName = "driftsafe-gateway-tls"

const (
	dataKey = "authorities"
	day     = 24 * time.Hour
	// A new authority is added when the newest one expires within renewBefore. An authority stops signing
	// when it would expire before a certificate that it signs.
	authorityLifetime = 730 * day
	renewBefore       = 180 * day
	leafLifetime      = 30 * day
	refreshEvery      = time.Hour
)

// authority is a certificate and its key, in DER.
type authority struct {
	Certificate []byte    `json:"certificate"`
	Key         []byte    `json:"key"`
	NotAfter    time.Time `json:"notAfter"`
}

// certificates is what one replica serves: the authorities, the same as a PEM bundle, and its own certificate.
type certificates struct {
	authorities []authority
	bundle      string
	leaf        tls.Certificate
}

// Keeper keeps one replica's certificate current.
type Keeper struct {
	client  client.Client
	key     client.ObjectKey
	host    string
	current atomic.Pointer[certificates]
}

// New returns a Keeper that has a certificate for host. The client must not be a cached one.
func New(ctx context.Context, c client.Client, namespace, host string) (*Keeper, error) {
	k := &Keeper{client: c, key: client.ObjectKey{Namespace: namespace, Name: secretName}, host: host}
	return k, k.Refresh(ctx, time.Now())
}

// Bundle returns the PEM certificates that a runner trusts.
func (k *Keeper) Bundle() string { return k.current.Load().bundle }

// TLSConfig serves the current certificate.
func (k *Keeper) TLSConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return &k.current.Load().leaf, nil
	}}
}

// NeedLeaderElection is false, since every replica serves.
func (*Keeper) NeedLeaderElection() bool { return false }

// Start refreshes the certificate until ctx ends.
func (k *Keeper) Start(ctx context.Context) error {
	for ticks := time.Tick(refreshEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticks:
			if err := k.Refresh(ctx, now); err != nil {
				log.FromContext(ctx).Error(err, "Could not refresh the gateway's certificate")
			}
		}
	}
}

// Refresh rotates the authorities if that is due, and issues a new certificate.
func (k *Keeper) Refresh(ctx context.Context, now time.Time) error {
	var authorities []authority
	err := retry.OnError(retry.DefaultBackoff, store.IsConflict, func() (err error) {
		authorities, err = k.rotateAuthorities(ctx, now)
		return err
	})
	if err != nil {
		return fmt.Errorf("the gateway's Secret %s: %w", k.key, err)
	}
	next := &certificates{authorities: authorities}
	for _, a := range authorities {
		next.bundle += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate}))
	}
	signer := authorities[slices.IndexFunc(authorities, func(a authority) bool { return a.NotAfter.After(now.Add(leafLifetime)) })]
	next.leaf, err = issueLeaf(signer, k.host, now)
	if err != nil {
		return err
	}
	k.current.Store(next)
	return nil
}

// rotateAuthorities reads the authorities from the Secret, drops the expired ones, adds a new one if that is due, and
// writes any change back. If the Secret was deleted, it restores the authorities that this replica knows.
func (k *Keeper) rotateAuthorities(ctx context.Context, now time.Time) (authorities []authority, err error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: k.key.Namespace, Name: k.key.Name}}
	err = k.client.Get(ctx, k.key, secret)
	if err == nil {
		if err := json.Unmarshal(secret.Data[dataKey], &authorities); err != nil {
			return nil, store.ErrForeignSecret
		}
	} else if client.IgnoreNotFound(err) != nil {
		return nil, err
	} else if known := k.current.Load(); known != nil {
		authorities = slices.Clone(known.authorities) // running pods trust these
	}
	authorities = slices.DeleteFunc(authorities, func(a authority) bool { return a.NotAfter.Before(now) })
	if len(authorities) == 0 || authorities[len(authorities)-1].NotAfter.Before(now.Add(renewBefore)) {
		successor, err := issueAuthority(now)
		if err != nil {
			return nil, err
		}
		authorities = append(authorities, successor)
	}
	data, err := json.Marshal(authorities)
	if err != nil || slices.Equal(data, secret.Data[dataKey]) {
		return authorities, err
	}
	secret.Data = map[string][]byte{dataKey: data}
	if secret.ResourceVersion == "" {
		return authorities, k.client.Create(ctx, secret)
	}
	return authorities, k.client.Update(ctx, secret)
}

func issueAuthority(now time.Time) (a authority, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return a, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "driftsafe gateway " + now.UTC().Format(time.DateOnly)}, NotBefore: now.Add(-day), NotAfter: now.Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	a.NotAfter = template.NotAfter.UTC()
	a.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return a, err
	}
	a.Key, err = x509.MarshalECPrivateKey(key)
	return a, err
}

func issueLeaf(signer authority, host string, now time.Time) (leaf tls.Certificate, err error) {
	parent, err := x509.ParseCertificate(signer.Certificate)
	if err != nil {
		return leaf, err
	}
	parentKey, err := x509.ParseECPrivateKey(signer.Key)
	if err != nil {
		return leaf, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return leaf, err
	}
	template := &x509.Certificate{
		NotBefore: now.Add(-day), NotAfter: now.Add(leafLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, parentKey)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
