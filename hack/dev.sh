#!/usr/bin/env bash
# Brings the local cluster in line with the work tree (up), or removes it (down). Run it through make.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
export KUBECONFIG=$DEV/kubeconfig
cd "$ROOT"

compile() {
  local platform
  platform=$(go env GOOS)_$(go env GOARCH)
  say "Compiling"
  go build -ldflags "$LDFLAGS" -o bin/ ./cmd/manager ./cmd/runner
  go build -ldflags "$LDFLAGS" -o "bin/providers/driftsafe.test/test/fake/1.0.0/$platform/terraform-provider-fake_v1.0.0" \
    ./test/fakecloud/cmd/terraform-provider-fake
}

# image TARGET INPUT... prints the tag of TARGET, after building it unless the node has it.
# The tag is a digest of the inputs, so that changed code, and nothing else, rolls the manager.
image() {
  local target=$1 tag
  shift
  tag=$(find Dockerfile "$@" -type f -print0 | sort -z | xargs -0 cksum | sha256sum | cut -c-12)
  if [[ $(hack/cluster.sh ctr images list --quiet) != *"driftsafe.test/$target:$tag"* ]]; then
    say "Building the $target image"
    hack/image.sh load "$target" "driftsafe.test/$target:$tag" >&2 || exit
  fi
  echo "$tag"
}

deploy() {
  local manager runner bench runner_inputs=(bin/runner bin/providers hack/terraformrc .tools/stamps/{engines,providers})
  manager=$(image manager bin/manager)
  runner=$(image dev-runner "${runner_inputs[@]}")
  echo "driftsafe.test/dev-runner:$runner" >"$DEV/runner-image"
  if [[ ${DEV_BENCH:-} ]]; then
    hack/tools.sh bench
    bench=$(image bench-runner "${runner_inputs[@]}" .tools/stamps/bench)
    echo "driftsafe.test/bench-runner:$bench" >"$DEV/bench-image"
  fi
  cat >"$DEV/values.yaml" <<YAML
image: {repository: driftsafe.test/manager, tag: "$manager", pullPolicy: Never}
runner:
  image: {repository: driftsafe.test/dev-runner, tag: "$runner", pullPolicy: Never}
YAML
  say "Installing the chart"
  kubectl apply --server-side --filename - >/dev/null <<YAML
{apiVersion: v1, kind: Namespace, metadata: {name: driftsafe-system, labels: {pod-security.kubernetes.io/enforce: restricted}}}
YAML
  helm upgrade --install driftsafe charts/driftsafe --namespace driftsafe-system --force-conflicts --values "$DEV/values.yaml" >/dev/null
  kubectl --namespace driftsafe-system rollout status deployment/driftsafe --timeout 3m >/dev/null ||
    die "the manager did not become ready: $(kubectl --namespace driftsafe-system logs --selector app.kubernetes.io/name=driftsafe --tail 20)"
}

up() {
  # Downloads and the node's start overlap with compiling. The node must not inherit the lock.
  hack/cluster.sh up 9>&- &
  local cluster=$!
  hack/image.sh warm &
  local layers=$!
  compile
  wait $cluster
  wait $layers
  deploy
  say "driftsafe is running: export KUBECONFIG=$KUBECONFIG"
}

mkdir -p "$DEV"
exec 9>"$DEV/lock"
flock 9
case ${1:-} in
  up) up ;;
  down) hack/cluster.sh down ;;
  *) die "use make dev-up or make dev-down" ;;
esac
