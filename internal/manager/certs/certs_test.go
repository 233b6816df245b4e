package certs

import (
	"crypto/x509"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/driftsafe/driftsafe/internal/store"
)

func TestAPodKeepsTrustingEveryReplicaThroughRotations(t *testing.T) {
	api := fake.NewFakeClient()
	var replicas []*Keeper
	for range 2 {
		k, err := New(t.Context(), api, "system", "driftsafe.system.svc")
		if err != nil {
			t.Fatal(err)
		}
		replicas = append(replicas, k)
	}
	first := replicas[0].Bundle()
	trust := []string{first, first, first}
	for now, end := time.Now(), time.Now().Add(3*authorityLifetime); now.Before(end); now = now.Add(25 * day) {
		// A pod that was made 75 days ago.
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(trust[0]))
		for _, k := range replicas {
			if err := k.Refresh(t.Context(), now); err != nil {
				t.Fatal(err)
			}
			leaf, err := x509.ParseCertificate(k.current.Load().leaf.Certificate[0])
			if err == nil {
				_, err = leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "driftsafe.system.svc", CurrentTime: now.Add(refreshEvery)})
			}
			if err != nil {
				t.Fatalf("on %s: %v", now.Format(time.DateOnly), err)
			}
		}
		trust = append(trust[1:], replicas[0].Bundle())
	}
	if n := len(replicas[0].current.Load().authorities); trust[0] == first || n > 2 {
		t.Errorf("the authorities were not rotated, or %d are kept", n)
	}
}

func TestSomeoneElsesSecretIsLeftAlone(t *testing.T) {
	api := fake.NewFakeClient(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: secretName}})
	if _, err := New(t.Context(), api, "system", "host"); !errors.Is(err, store.ErrForeignSecret) {
		t.Errorf("got %v", err)
	}
}
