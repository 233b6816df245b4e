# shellcheck shell=bash
# What the scripts in this folder share: paths, pinned versions and messages.
# shellcheck disable=SC2034 # The scripts that source this file use its variables.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
TOOLS=$ROOT/.tools
DEV=$ROOT/.dev
PATH=$TOOLS/bin:$PATH
# Keeps apart what two checkouts put in machine-wide places: network namespaces, cgroups, kind clusters.
CHECKOUT=driftsafe-$(printf %s "$ROOT" | cksum | cut -d' ' -f1)

KUBERNETES_VERSION=1.34.3
TERRAFORM_VERSION=1.15.5
OPENTOFU_VERSION=1.11.5

say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# need PROGRAM ADVICE stops with one line when PROGRAM is missing.
need() { has "$1" || die "$1 is not on PATH: $2"; }

# wait_for SECONDS WHAT COMMAND... repeats COMMAND until it succeeds.
wait_for() {
  local deadline=$((SECONDS + $1)) what=$2
  shift 2
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || die "timed out waiting for $what"
    sleep 0.2
  done
}

docker_answers() { docker info &>/dev/null; }

# debian_packages PACKAGE... installs those that are missing.
debian_packages() {
  need apt-get "without a Docker engine, the local cluster and the image builds need Debian"
  dpkg -s "$@" &>/dev/null && return
  ((EUID == 0)) || die "installing $* needs root"
  say "Installing Debian packages: $*"
  # Scripts run side by side, and apt fails instead of waiting for its turn.
  (
    flock 8
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@" >/dev/null
  ) 8</etc/apt
}
