package store

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestOnlyARetainedStateWhoseTimeIsOverExpires(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	byType := func(client.Object) []string { return []string{string(secretType)} }
	api := fake.NewClientBuilder().WithIndex(&corev1.Secret{}, "type", byType).Build()
	s, ctx, now := New(api), t.Context(), time.Now()
	retention := s.Retention("system")
	for name, expires := range map[string]time.Time{"over": now.Add(-time.Hour), "later": now.Add(time.Hour), "never": {}} {
		entry := NewEntry(Key{Namespace: "team", State: name})
		entry.secret.UID = types.UID(name) // the fake API server gives none
		must(s.Commit(ctx, entry))
		must(s.DeleteLedger(ctx, entry))
		_, err := retention.Retain(ctx, Retained{Origin: entry.Key, Time: now, Expires: expires})
		must(err)
	}

	must(retention.DiscardExpired(ctx, now))
	retained, err := retention.List(ctx)
	must(err)
	var left []string
	for _, about := range retained {
		left = append(left, about.Origin.State)
	}
	if slices.Sort(left); !slices.Equal(left, []string{"later", "never"}) {
		t.Errorf("the states %v are left", left)
	}
}
