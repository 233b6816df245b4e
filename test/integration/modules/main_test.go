// Package modules_test tests the modules that teams really have: their sources, engines, backends and caches.
package modules_test

import (
	"testing"

	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
