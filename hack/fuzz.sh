#!/usr/bin/env bash
# Runs every fuzz target in turn, since `go test -fuzz` takes one. Usage: hack/fuzz.sh DURATION
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

grep -rEo --include '*_test.go' '^func Fuzz\w*' api cmd controllers internal test | while IFS=': ' read -r file _ target; do
  say "$target in $(dirname "$file")"
  go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" "./$(dirname "$file")"
done
