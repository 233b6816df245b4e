# shellcheck shell=bash
# The commands of cluster.sh, on kind.
KIND_NODE=$CHECKOUT-control-plane
API_MANIFEST=/etc/kubernetes/manifests/kube-apiserver.yaml

cluster_up() {
  "$ROOT/hack/tools.sh" kube kind
  mkdir -p "$DEV"
  if [[ $(kind get clusters 2>/dev/null) == *"$CHECKOUT"* ]]; then
    kind export kubeconfig --quiet --name "$CHECKOUT"
  else
    kind create cluster --name "$CHECKOUT" --image "kindest/node:v$KUBERNETES_VERSION" --wait 3m
  fi
}

cluster_down() {
  "$ROOT/hack/tools.sh" kind
  kind delete cluster --name "$CHECKOUT"
  rm -f "$KUBECONFIG"
}

cluster_address() { docker inspect --format '{{.NetworkSettings.Networks.kind.Gateway}}' "$KIND_NODE"; }

cluster_exec() { exec "$@"; }

cluster_ctr() { docker exec --interactive "$KIND_NODE" ctr --namespace k8s.io "$@"; }

cluster_stop_api() {
  docker exec "$KIND_NODE" sh -c "mv $API_MANIFEST /root/ && crictl stop --timeout 0 \$(crictl ps --quiet --name kube-apiserver)" >/dev/null
}

cluster_start_api() {
  docker exec "$KIND_NODE" sh -c "test -e $API_MANIFEST || mv /root/kube-apiserver.yaml $API_MANIFEST"
}
