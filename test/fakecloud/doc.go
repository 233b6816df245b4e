// Package fakecloud is a small cloud for tests. With its provider, the real
// engines emit every class of inconsistency, and a test can count what
// happened to the objects.
//
// # Use
//
//	cloud := faketest.Start(t)        // a *Client with a cloud of its own
//	config := faketest.CLIConfig(t)   // for TF_CLI_CONFIG_FILE; serves the real providers too
//	module := faketest.Header(cloud) + `resource "fake_object" "a" { name = "a" }`
//	err := cloud.Inject(ctx, fakecloud.Fault{Kind: fakecloud.Vanish, Name: "a", Times: 1})
//	counts, err := cloud.Counts(ctx, "a")
//
// For pods, serve [NewServer] on an address that they reach, or run
// cmd/fakecloud; give each test its own tenant with [NewClient]; and copy
// faketest.Mirror into the image's provider mirror.
//
// # The provider
//
// Its source is driftsafe.test/test/fake, version 1.0.0. Its one setting,
// endpoint, is [Client.Endpoint] and defaults to $FAKECLOUD_ENDPOINT. It runs on
// Linux, where it can see whether the engine is applying a saved plan.
//
//	resource "fake_object" "a" {
//	  name    = "a"   # required; faults, gates and counts go by it; a change replaces
//	  zone    = "z"   # a change replaces
//	  value   = "v"   # updated in place
//	  secret  = "s"   # sensitive, updated in place
//	  network = "n"   # the name of another object
//	  set {           # any number
//	    name  = "k"
//	    value = "v"
//	    type  = "string"
//	  }
//	  log { category = "c" } # any number
//	}                        # computed: id, link, etag
//
//	data "fake_token" "t" {}                    # token differs on every read
//	data "fake_categories" "c" { object = "x" } # names is a list of three
//
// A fake_object is imported by its id. Names need not be unique: a second
// create makes a duplicate. Stopped gracefully, a create fails and returns the
// id if the object was made, which leaves it tainted.
//
// # Knobs
//
// [Client.Inject] makes the next calls, or all calls, misbehave: see [Kind].
// Each kind works for a create and an update, and so for both orders of a
// replace, unless it says otherwise. [Client.Clear] ends all faults.
//
// [Client.Block] holds one call before or after it takes effect, and
// [Gate.Wait] returns once it is held. Then kill or stop the engine, or call
// [Gate.Release]. A call held before its effect has none if its caller dies.
//
// [Client.Put] and [Client.Remove] change objects behind the engine's back, and
// are not counted.
//
// Three errors need no fault, only a module, and converge on a second plan. The
// package faketest has each as a constant: a set block with no type and a value
// that is unknown at plan; a network that is made in the same apply, so that its
// name becomes its link; and a dynamic log block over a data source that is read
// during the apply.
package fakecloud
