#!/usr/bin/env bash
# Installs pinned tools into .tools/. Needs no root. A group that is up to date costs nothing.
# Usage: hack/tools.sh GROUP...
# Groups: generate lint kube engines providers servers system promtool node kind bench
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# conda PREFIX ARGUMENT... makes an environment from conda-forge alone.
conda() {
  local prefix=$1 log
  shift
  need micromamba "install it from https://mamba.readthedocs.io"
  rm -rf "$prefix"
  log=$(micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" 2>&1) ||
    die "could not install $*: $log"
}

# unpack PACKAGE... puts self-contained packages in $STAGE.
unpack() { conda "$STAGE" --no-deps "$@"; }

# keep PROGRAM... links programs from $STAGE to .tools/bin.
keep() { (cd "$STAGE/bin" && ln -f "$@" "$TOOLS/bin/"); }

# engine NAME VERSION PATH... keeps an unpacked engine at each PATH below .tools/.
# The .version file beside it saves the runner from starting the engine to ask.
engine() {
  local binary=$STAGE/bin/$1 version=$2 path
  shift 2
  for path; do
    ln -f "$binary" "$TOOLS/$path"
    echo "$version $(stat -c %s "$binary")" >"$TOOLS/$path.version"
  done
}

# mirror DIR adds the unpacked providers to a filesystem mirror that serves both registries.
mirror() {
  local dir=$1
  mkdir -p "$dir"/registry.{terraform.io,opentofu.org}
  cp -alf "$STAGE/plugins/registry.terraform.io/." "$dir/registry.terraform.io/"
  cp -alf "$STAGE/plugins/registry.terraform.io/." "$dir/registry.opentofu.org/"
}

group_generate() {
  need go "install it from https://go.dev/dl"
  CGO_ENABLED=0 GOBIN=$TOOLS/bin go install sigs.k8s.io/controller-tools/cmd/controller-gen@v0.21.0
}

group_lint() {
  unpack golangci-lint=2.12.2 shellcheck=0.11.0
  keep golangci-lint shellcheck
}

group_kube() {
  unpack kubernetes-{server,client}="$KUBERNETES_VERSION" etcd=3.4.16 kubernetes-helm=4.2.0
  keep kube-apiserver kube-controller-manager kube-scheduler kubectl etcd helm
}

group_engines() {
  unpack terraform=1.5.7 opentofu=1.9.1
  engine terraform 1.5.7 engines/terraform-1.5.7
  engine tofu 1.9.1 engines/tofu-1.9.1
  unpack terraform="$TERRAFORM_VERSION" opentofu="$OPENTOFU_VERSION"
  engine terraform "$TERRAFORM_VERSION" "engines/terraform-$TERRAFORM_VERSION" bin/terraform
  engine tofu "$OPENTOFU_VERSION" "engines/tofu-$OPENTOFU_VERSION" bin/tofu
}

group_providers() {
  local old
  rm -rf "$TOOLS/providers"
  unpack terraform-provider-{helm=3.1.2,kubernetes=3.1.0,consul=2.23.0,random=3.9.0,time=0.14.0,local=2.9.0}
  mirror "$TOOLS/providers"
  unpack terraform-provider-helm=2.17.0
  mirror "$TOOLS/providers"
  # This package predates the mirror layout.
  unpack terraform-provider-helm=2.1.2
  old=$STAGE/plugins/registry.terraform.io/hashicorp/helm/2.1.2/$(go env GOOS)_$(go env GOARCH)
  mkdir -p "$old"
  mv "$STAGE"/bin/terraform-provider-helm* "$old/"
  mirror "$TOOLS/providers"
  cat >"$TOOLS/terraformrc" <<HCL
disable_checkpoint = true
provider_installation {
  filesystem_mirror {
    path = "$TOOLS/providers"
  }
}
HCL
}

group_servers() {
  unpack consul=1.7.3 argocd-cli=3.4.3 prometheus=2.34.0 minio-server=2025.01.20.14.49.07
  keep consul argocd prometheus minio
}

# Programs that most machines have already. The race detector needs the C compiler.
group_system() {
  local missing=() program
  has git || missing+=(git=2.56.0)
  has ssh || missing+=(openssh=10.5p1)
  has gcc || missing+=(gcc=14)
  ((${#missing[@]})) || return 0
  conda "$TOOLS/system" "${missing[@]}"
  for program in git ssh ssh-keygen gcc; do
    has "$program" || ln -sf "$TOOLS/system/bin/$program" "$TOOLS/bin/"
  done
}

# conda-forge's Prometheus lacks promtool. Debian's package is only unpacked, so no service starts.
group_promtool() {
  has promtool && return
  has apt-get || need promtool "it comes with Prometheus"
  mkdir -p "$STAGE"
  (cd "$STAGE" && apt-get -qq download prometheus 2>/dev/null) || die "could not download Debian's prometheus package: run apt-get update"
  dpkg-deb --fsys-tarfile "$STAGE"/*.deb | tar -C "$STAGE" -x --strip-components 2 ./usr/bin/promtool
  keep promtool
}

group_node() {
  unpack kubernetes-node="$KUBERNETES_VERSION" coredns=1.8.4
  keep kubelet kube-proxy coredns
}

group_kind() {
  unpack kubernetes-kind=0.31.0
  keep kind
}

group_bench() {
  rm -rf "$TOOLS/providers-bench"
  unpack terraform-provider-aws=6.46.0
  mirror "$TOOLS/providers-bench"
}

# install GROUP runs the group's recipe, unless its stamp shows that this very recipe has run here.
install() {
  local group=$1 stamp=$TOOLS/stamps/$1 recipe
  recipe=$(declare -f "group_$group") || die "there is no tool group named $group; see the top of $0"
  recipe+=" $TOOLS $KUBERNETES_VERSION $TERRAFORM_VERSION $OPENTOFU_VERSION"
  STAGE=$TOOLS/stage/$group
  exec 9>"$stamp.lock"
  flock 9
  [[ -f $stamp && $(<"$stamp") == "$recipe" ]] && return
  say "Installing the $group tools into .tools/"
  "group_$group"
  rm -rf "$STAGE"
  echo "$recipe" >"$stamp"
}

mkdir -p "$TOOLS"/{bin,engines,stage,stamps}
for group; do install "$group"; done
