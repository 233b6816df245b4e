package fakecloud_test

import (
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/driftsafe/driftsafe/test/fakecloud"
)

func TestFaultsPlayInOrderWithinOneTenant(t *testing.T) {
	server := httptest.NewServer(fakecloud.NewServer())
	defer server.Close()
	w := &workspace{T: t, cloud: fakecloud.NewClient(server.URL, t.Name()+"/a")}
	other := &workspace{T: t, cloud: fakecloud.NewClient(server.URL, t.Name()+"/b")}
	create := func(w *workspace) fakecloud.Kind {
		reply, err := w.cloud.Call(t.Context(), fakecloud.Request{Op: fakecloud.Create, Object: fakecloud.Object{Name: "x"}})
		w.check(err)
		return reply.Fault
	}
	w.check(w.cloud.Inject(t.Context(), fakecloud.Fault{Kind: fakecloud.Throttle, Times: 2}))
	w.check(w.cloud.Inject(t.Context(), fakecloud.Fault{Kind: fakecloud.Vanish, Times: fakecloud.Always}))
	got := []fakecloud.Kind{create(other), create(w), create(w), create(w), create(w)}
	w.check(w.cloud.Clear(t.Context()))
	got = append(got, create(w))

	if want := []fakecloud.Kind{"", fakecloud.Throttle, fakecloud.Throttle, fakecloud.Vanish, fakecloud.Vanish, ""}; !slices.Equal(got, want) {
		t.Errorf("faults were %q, want %q", got, want)
	}
	w.wantCounts("x", fakecloud.Counts{Creates: 3})
	other.wantCounts("x", fakecloud.Counts{Creates: 1})
	if duplicates, err := w.cloud.Objects(t.Context(), "x"); err != nil || len(duplicates) != 3 {
		t.Errorf("objects are %v, %v; want three", duplicates, err)
	}
	if err := w.cloud.Inject(t.Context(), fakecloud.Fault{Kind: "misspelt"}); err == nil {
		t.Error("an unknown kind was accepted")
	}
}
