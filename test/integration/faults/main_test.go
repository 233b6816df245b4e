// Package faults_test tests the promises under kills, outages and restores, and between tenants.
package faults_test

import (
	"testing"

	"github.com/driftsafe/driftsafe/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
