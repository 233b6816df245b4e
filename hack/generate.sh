#!/usr/bin/env bash
# Writes every generated file. With --check it writes nothing, and fails if one is out of date.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"
hack/tools.sh generate kube

mode=${1:-}
chart=charts/driftsafe
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# publish PATH... copies files from $out to the work tree, or with --check compares them.
publish() {
  local file
  for file in $(cd "$out" && find "$@" -type f); do
    cmp --silent "$out/$file" "$file" && continue
    [[ $mode != --check ]] || die "$file is out of date: run make generate"
    install -D -m 644 "$out/$file" "$file"
  done
}

mkdir -p "$out"/{charts,docs,config/default}
controller-gen object crd paths=./api/v1alpha1 output:object:dir="$out/api/v1alpha1" output:crd:dir="$out/config/crd/bases"
go run ./hack/apidocs "$out"/config/crd/bases/* >"$out/docs/api.md"
publish api config/crd docs

cp -r $chart "$out/charts/"
marked=$(grep -rl --include '*.go' '+kubebuilder:rbac:' controllers internal | xargs dirname | sort -u | sed 's|^|./|' | paste -sd ';')
controller-gen rbac:roleName=driftsafe-manager paths="$marked" output:rbac:dir="$out/$chart/generated"
cp "$out"/config/crd/bases/* "$out/$chart/generated/"
{
  echo "# Generated from $chart by \`make generate\`. Do not edit."
  helm template driftsafe "$out/$chart" --namespace driftsafe-system --set crds.enabled=false | grep -Ev '^(# Source: .*)?$'
} >"$out/config/default/manager.yaml"
publish $chart/generated config/default
