# shellcheck shell=bash
# The commands of cluster.sh, on a native node: real Kubernetes and containerd as plain processes
# in network, mount and PID namespaces of their own. It needs root on Debian, and has no route out.
NODE=$DEV/node
NODE_ADDRESS=10.244.0.1
PAUSE_IMAGE=driftsafe.test/pause:1

# node_pid prints the first process of the namespaces, and fails when the node is not running.
node_pid() {
  local pid
  pid=$(cat "$NODE/pid" 2>/dev/null) && grep -qaF "$ROOT/hack/node-init.sh" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

running_pid() { node_pid || die "the local cluster is not running: run make dev-up"; }

on_node() {
  local pid
  pid=$(running_pid)
  nsenter --target "$pid" --net --mount --pid --uts --wd -- "$@"
}

cluster_address() { echo $NODE_ADDRESS; }

# Joining the network alone takes no fork, so the caller's signals reach the command itself.
cluster_exec() {
  local pid
  pid=$(running_pid)
  exec nsenter --target "$pid" --net -- "$@"
}

cluster_ctr() { on_node ctr --namespace k8s.io "$@"; }

cluster_stop_api() { on_node "$ROOT/hack/node-init.sh" stop-api; }

cluster_start_api() { on_node "$ROOT/hack/node-init.sh" start-api; }

free_port() {
  local port=$((20000 + ${CHECKOUT##*-} % 10000))
  while [[ $(ss -Htan "sport = :$port") ]]; do ((port++)); done
  echo $port
}

# write_kubeconfig FILE SERVER
write_kubeconfig() {
  install -m 600 /dev/stdin "$1" <<YAML
apiVersion: v1
kind: Config
current-context: driftsafe-dev
contexts: [{name: driftsafe-dev, context: {cluster: driftsafe-dev, user: admin}}]
clusters: [{name: driftsafe-dev, cluster: {server: "$2", certificate-authority-data: $(base64 -w0 "$NODE/tls.crt")}}]
users: [{name: admin, user: {token: "$(cut -d, -f1 "$NODE/tokens.csv")"}}]
YAML
}

# write_credentials PORT
write_credentials() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=kubernetes \
    -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_ADDRESS,IP:10.96.0.1,DNS:kubernetes.default.svc" \
    -keyout "$NODE/tls.key" -out "$NODE/tls.crt" 2>/dev/null
  openssl genrsa -out "$NODE/accounts.key" 2048 2>/dev/null
  echo "$(openssl rand -hex 24),admin,admin,system:masters" >"$NODE/tokens.csv"
  write_kubeconfig "$NODE/kubeconfig" "https://$NODE_ADDRESS:6443"
  write_kubeconfig "$KUBECONFIG" "https://127.0.0.1:$1"
}

# Every pod needs a sandbox image, and no registry is in reach.
import_pause_image() {
  local dir=$NODE/pause
  mkdir "$dir"
  tar -C /bin -cf "$dir/layer.tar" busybox
  cat >"$dir/config.json" <<JSON
{"os": "linux", "architecture": "$(dpkg --print-architecture)", "config": {"Entrypoint": ["/busybox", "sleep", "inf"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$dir/layer.tar" | cut -c-64)"]}}
JSON
  echo "[{\"RepoTags\": [\"$PAUSE_IMAGE\"], \"Config\": \"config.json\", \"Layers\": [\"layer.tar\"]}]" >"$dir/manifest.json"
  tar -C "$dir" -c manifest.json config.json layer.tar | cluster_ctr images import - >/dev/null
}

node_usable() {
  kubectl wait --for condition=Ready node/node --timeout 5s && kubectl get serviceaccount default
}

cluster_up() {
  if node_pid >/dev/null; then
    cluster_start_api
    wait_for 120 "the node; its logs are in $NODE/log" node_usable
    return
  fi
  ((EUID == 0)) || die "the local cluster needs a Docker engine, or else root"
  debian_packages containerd runc containernetworking-plugins iptables iproute2 conntrack busybox-static socat openssl procps
  "$ROOT/hack/tools.sh" kube node
  cluster_down
  say "Starting a native node"
  install -d -m 700 "$NODE" "$NODE/log"
  local port
  port=$(free_port)
  write_credentials "$port"
  # Descriptor 3 hands the host's network to the relay that makes the API server reachable.
  (cd "$NODE" && NODE_ADDRESS=$NODE_ADDRESS PAUSE_IMAGE=$PAUSE_IMAGE exec setsid unshare --net --mount --pid --uts --fork --mount-proc \
    "$ROOT/hack/node-init.sh" boot "$port") 3</proc/self/ns/net </dev/null &>"$NODE/log/init.log" &
  local launcher=$!
  wait_for 30 "the node to start; see $NODE/log/init.log" test -e "$NODE/booted"
  pgrep --parent $launcher >"$NODE/pid"
  wait_for 60 "containerd; see $NODE/log/containerd.log" cluster_ctr version
  import_pause_image
  wait_for 180 "the node; its logs are in $NODE/log" node_usable
}

cluster_down() {
  local pid containers=() id
  if pid=$(node_pid); then
    mapfile -t containers < <(cluster_ctr containers list --quiet)
    kill -KILL "$pid"
    wait_for 60 "the node to stop" test ! -e "/proc/$pid/ns/mnt"
  fi
  # Control groups are the one thing that outlives the namespaces. Each is named after its container.
  for id in "${containers[@]}"; do
    rmdir /sys/fs/cgroup/{,*/}"k8s.io/$id" 2>/dev/null || true
  done
  rm -rf "$NODE" "$KUBECONFIG"
}
