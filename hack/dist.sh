#!/usr/bin/env bash
# Builds a release into dist/. Run it as `make dist [VERSION=…] [REGISTRY=…] [PLATFORMS=…]`.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"
# The registry that the chart and the kustomize base name until a release is made for another.
PLACEHOLDER=localhost/driftsafe
REGISTRY=${REGISTRY:-$PLACEHOLDER}
PLATFORMS=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

chart() {
  cp -r charts/driftsafe LICENSE "$work/"
  mv "$work/LICENSE" "$work/driftsafe/"
  sed -i "s|$PLACEHOLDER/|$REGISTRY/|" "$work/driftsafe/values.yaml"
  helm package "$work/driftsafe" --version "$VERSION" --app-version "$VERSION" --destination dist >/dev/null
}

manifest() {
  {
    cat config/default/namespace.yaml
    helm template driftsafe "dist/driftsafe-$VERSION.tgz" --namespace driftsafe-system
  } >dist/install.yaml
}

images() {
  local target
  go build -ldflags "$LDFLAGS" -o bin/ ./cmd/manager ./cmd/runner
  for target in manager runner; do
    say "Building the $target image"
    hack/image.sh save $target "$REGISTRY/$target:$VERSION" "dist/driftsafe-${target}_${VERSION}_linux_$(go env GOARCH).tar"
  done
  gzip dist/*.tar
}

# plugin OS/ARCH
plugin() {
  local dir=$work/${1/\//_}
  say "Building the plugin for $1"
  GOOS=${1%/*} GOARCH=${1#*/} go build -ldflags "$LDFLAGS" -o "$dir/" ./cmd/kubectl-driftsafe
  cp LICENSE "$dir/"
  (cd "$dir" && tar --owner 0 --group 0 -czf "$ROOT/dist/kubectl-driftsafe_${VERSION}_${1/\//_}.tar.gz" -- *)
}

hack/tools.sh kube engines
rm -rf dist
mkdir dist
chart
manifest
images
for platform in $PLATFORMS; do plugin "$platform"; done
(cd dist && sha256sum -- * >"$work/checksums.txt" && mv "$work/checksums.txt" .)
ls -sh1 dist
