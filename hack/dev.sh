#!/usr/bin/env bash
# Brings the local cluster in line with the work tree (up), or removes it (down). Run it through make.
# old-release builds the release that test/upgrade starts from, and adds its images to the cluster.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
export KUBECONFIG=$DEV/kubeconfig
cd "$ROOT"

OLD_VERSION=0.1.0
OLD_COMMIT=cb331cab6f32233e16f13539f515711c8b100136

compile() {
  local platform
  platform=$(go env GOOS)_$(go env GOARCH)
  say "Compiling"
  go build -ldflags "$LDFLAGS" -o bin/ ./cmd/manager ./cmd/runner
  go build -ldflags "$LDFLAGS" -o "bin/providers/driftsafe.test/test/fake/1.0.0/$platform/terraform-provider-fake_v1.0.0" \
    ./test/fakecloud/cmd/terraform-provider-fake
}

# image TARGET INPUT... prints the tag of TARGET, after building it unless the node has it.
# It builds from the current folder. The tag is a digest of the inputs, so that changed code, and nothing else, rolls the manager.
image() {
  local target=$1 tag
  shift
  tag=$(find Dockerfile "$@" -type f -print0 | sort -z | xargs -0 cksum | sha256sum | cut -c-12)
  if [[ $("$ROOT/hack/cluster.sh" ctr images list --quiet) != *"driftsafe.test/$target:$tag"* ]]; then
    say "Building the $target image"
    "$ROOT/hack/image.sh" load "$target" "driftsafe.test/$target:$tag" "$PWD" >&2 || exit
  fi
  echo "$tag"
}

runner_inputs=(bin/runner bin/providers hack/terraformrc .tools/stamps/{engines,providers})

# chart_values MANAGER_TAG RUNNER_TAG
chart_values() {
  cat <<YAML
image: {repository: driftsafe.test/manager, tag: "$1", pullPolicy: Never}
runner:
  image: {repository: driftsafe.test/dev-runner, tag: "$2", pullPolicy: Never}
YAML
}

deploy() {
  local manager runner bench
  manager=$(image manager bin/manager)
  runner=$(image dev-runner "${runner_inputs[@]}")
  echo "driftsafe.test/dev-runner:$runner" >"$DEV/runner-image"
  if [[ ${DEV_BENCH:-} ]]; then
    hack/tools.sh bench
    bench=$(image bench-runner "${runner_inputs[@]}" .tools/stamps/bench)
    echo "driftsafe.test/bench-runner:$bench" >"$DEV/bench-image"
  fi
  chart_values "$manager" "$runner" >"$DEV/values.yaml"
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

# Leaves the old release's chart, its plugin and a values.yaml that names its images in .dev/old-release.
old_release() {
  local dir=$DEV/old-release manager runner
  git cat-file -e "$OLD_COMMIT^{commit}" 2>/dev/null ||
    die "this clone lacks release $OLD_VERSION (commit $OLD_COMMIT). If it is shallow, run: git fetch --unshallow"
  say "Compiling release $OLD_VERSION"
  mkdir -p "$dir/bin"
  git -c tar.umask=022 archive $OLD_COMMIT | tar -C "$dir" -x
  # Its runner gets the work tree's engines and providers, so that the images share their big layers.
  rm -rf "$dir/.tools" "$dir/bin/providers"
  cp --archive --link --parents .tools/bin/{terraform,tofu}{,.version} .tools/providers .tools/stamps/{engines,providers} bin/providers "$dir"
  cd "$dir"
  go build -buildvcs=false -ldflags "-s -w -X $(go list -m)/internal/version.Version=$OLD_VERSION" -o bin/ \
    ./cmd/manager ./cmd/runner ./cmd/kubectl-driftsafe
  manager=$(image manager bin/manager)
  runner=$(image dev-runner "${runner_inputs[@]}")
  chart_values "$manager" "$runner" >values.yaml
}

mkdir -p "$DEV"
exec 9>"$DEV/lock"
flock 9
case ${1:-} in
  up) up ;;
  down) hack/cluster.sh down ;;
  old-release) old_release ;;
  *) die "use make dev-up, make dev-down or make old-release" ;;
esac
