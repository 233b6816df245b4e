// Package simulation plays random lives of a workspace against the policy, and checks the promises of
// docs/architecture.md after each step. It uses only the policy's exported API, and stores the ledger between any two steps.
//
//   - life_test.go picks the next actor, and rest_test.go ends each life with the checks of liveness.
//   - controllers_test.go and gateway_test.go drive the policy as the manager does.
//   - runner_test.go and engine_test.go are a runner, its engine and the cloud.
//   - people_test.go and faults_test.go have everything that can happen from outside.
//   - The model_*_test.go files keep their own account of what is allowed. They are written from the promises.
//
// `make simulate` runs a million steps. A failure prints the command that repeats its life with the whole trace.
package simulation
