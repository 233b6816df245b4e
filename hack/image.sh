#!/usr/bin/env bash
# Builds targets of the Dockerfile: with Docker where an engine answers, otherwise with buildah, as
# root, on a base that mmdebstrap makes from Debian's packages. The binaries must be in bin/.
# Usage: hack/image.sh COMMAND
#   warm                        Build the layers that hold none of our code.
#   save TARGET NAME ARCHIVE    Build an image and write it to an archive.
#   load TARGET NAME [CONTEXT]  Build an image, from the work tree or the folder CONTEXT, and add it to the local cluster.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
STORE=$TOOLS/images
BASE=localhost/debian:bookworm
cd "$ROOT"

# The mount namespace keeps buildah's mounts from outliving it.
builder() { BUILDAH_ISOLATION=chroot unshare --mount buildah --root "$STORE/layers" --runroot "$STORE/run" --storage-driver overlay "$@"; }

make_base() {
  ((EUID == 0)) || die "building images needs a Docker engine, or else root"
  debian_packages buildah mmdebstrap
  builder inspect --type image $BASE &>/dev/null && return
  say "Making the Debian base image"
  local container
  # The base fetches packages the way this machine does.
  apt-config dump | grep -E '^Acquire::(Check-|https?::Proxy)' >"$STORE/apt.conf" || true
  mmdebstrap --quiet --variant apt --aptopt "$STORE/apt.conf" \
    --dpkgopt force-unsafe-io --dpkgopt='path-exclude=/usr/share/'{info,locale,man}'/*' \
    bookworm "$STORE/base.tar"
  container=$(builder from scratch)
  builder add --quiet "$container" "$STORE/base.tar" /
  builder commit --quiet --rm "$container" $BASE >/dev/null
  rm "$STORE/base.tar"
}

# build TARGET NAME [CONTEXT]
build() {
  if docker_answers; then
    docker build --quiet --target "$1" --tag "$2" "${3:-.}" >/dev/null
    return
  fi
  make_base
  builder build --layers --pull-never --build-arg BASE=$BASE --target "$1" --tag "$2" "${3:-.}" &>"$STORE/build.log" ||
    die "could not build $1: $(tail -n 20 "$STORE/build.log")"
}

# Puts the big layers, uncompressed, in the layout that load pushes to. buildah then skips them.
warm() {
  local name=driftsafe.test/dev-runner-base stamp=$STORE/oci/inputs inputs
  hack/tools.sh engines providers
  inputs=$(cksum Dockerfile hack/terraformrc .tools/stamps/{engines,providers})
  [[ -f $stamp && $(<"$stamp") == "$inputs" ]] && return
  build dev-runner-base $name
  docker_answers && return
  rm -rf "$STORE/oci"
  mkdir -p "$STORE/oci/blobs"
  builder push --quiet --disable-compression $name "dir:$STORE/oci/blobs/sha256"
  rm "$STORE"/oci/blobs/sha256/{version,manifest.json}
  echo "$inputs" >"$stamp"
}

# save TARGET NAME ARCHIVE
save() {
  build "$1" "$2"
  rm -f "$3"
  if docker_answers; then
    docker save --output "$3" "$2"
  else
    builder push --quiet "$2" "docker-archive:$3:$2"
  fi
}

# load TARGET NAME [CONTEXT]
load() {
  warm
  build "$@"
  if docker_answers; then
    docker save "$2" | hack/cluster.sh import -
    return
  fi
  # The node is sent only the blobs that it lacks.
  rm -f "$STORE/oci/index.json"
  builder push --quiet "$2" "oci:$STORE/oci:$2"
  hack/cluster.sh ctr content list --quiet | sed 's|^sha256:|blobs/sha256/|' >"$STORE/present"
  tar -C "$STORE/oci" --exclude-from "$STORE/present" -c oci-layout index.json blobs | hack/cluster.sh import -
  find "$STORE/oci/blobs" -type f -newer "$STORE/oci/inputs" -delete
}

mkdir -p "$STORE"
exec 9>"$STORE/lock"
flock 9
case ${1:-} in
  warm | save | load) "$@" ;;
  *) sed -n '4,7s/^# //p' "$0" >&2 && exit 2 ;;
esac
