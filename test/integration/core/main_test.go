// Package core_test tests applies, inconsistencies, drift, approvals, dependencies and deletion through the API alone.
package core_test

import (
	"testing"

	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
