package core_test

import (
	"github.com/driftsafe/driftsafe/test/fakecloud"
	sc "github.com/driftsafe/driftsafe/test/scenario"
)

func (f *fixture) inject(kind fakecloud.Kind, name string, times int) {
	f.t.Helper()
	f.Must(f.cloud.Inject(f.Ctx, fakecloud.Fault{Kind: kind, Name: name, Times: times}))
}

func (f *fixture) clearFaults() {
	f.t.Helper()
	f.Must(f.cloud.Clear(f.Ctx))
}

// block holds the next call of a kind on an object, before it takes effect.
func (f *fixture) block(op fakecloud.Op, name string) sc.Gate {
	f.t.Helper()
	return f.cloud.Hold(op, name, fakecloud.Before)
}

// object returns the only object of a name.
func (f *fixture) object(name string) fakecloud.Object {
	f.t.Helper()
	objects := f.cloud.Named(name)
	if len(objects) != 1 {
		f.t.Fatalf("the cloud has %d objects named %s, want 1", len(objects), name)
	}
	return objects[0]
}

// tamper changes an object's value behind the engine's back.
func (f *fixture) tamper(name, value string) {
	f.t.Helper()
	object := f.object(name)
	object.Value = value
	_, err := f.cloud.Put(f.Ctx, object)
	f.Must(err)
}

// wantCounts checks the writes to the objects of a name, or to all for "".
func (f *fixture) wantCounts(name string, want counts) {
	f.t.Helper()
	if got := f.cloud.Writes(name); got != want {
		f.t.Errorf("the writes to %q are %+v, want %+v", name, got, want)
	}
}
