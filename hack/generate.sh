#!/usr/bin/env bash
# Writes every generated file. With --check it writes nothing, and fails if one is out of date.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"
hack/tools.sh generate kube

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
chart=charts/driftsafe
mkdir -p "$out"/{charts,docs,config/default}
cp -r $chart "$out/charts/"

controller-gen object crd paths=./api/v1alpha1 output:object:dir="$out/api/v1alpha1" output:crd:dir="$out/config/crd/bases"
marked=$(grep -rl --include '*.go' '+kubebuilder:rbac:' controllers internal | xargs dirname | sort -u | sed 's|^|./|' | paste -sd ';')
controller-gen rbac:roleName=driftsafe-manager paths="$marked" output:rbac:dir="$out/$chart/generated"
cp "$out"/config/crd/bases/* "$out/$chart/generated/"
go run ./hack/apidocs "$out"/config/crd/bases/* >"$out/docs/api.md"
{
  echo "# Generated from $chart by \`make generate\`. Do not edit."
  helm template driftsafe "$out/$chart" --namespace driftsafe-system --set crds.enabled=false | grep -Ev '^(# Source: .*)?$'
} >"$out/config/default/manager.yaml"

stale=()
while read -r file; do
  cmp --silent "$out/$file" "$file" && continue
  stale+=("$file")
  [[ ${1:-} == --check ]] || install -D -m 644 "$out/$file" "$file"
done < <(cd "$out" && find api config docs $chart/generated -type f)
[[ ${1:-} != --check || ${#stale[@]} == 0 ]] || die "run make generate; out of date: ${stale[*]}"
