#!/usr/bin/env bash
# Runs inside the native node's namespaces, in .dev/node, on behalf of cluster-native.sh.
# `boot PORT` is the first process: when it ends, so does every component and every pod.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
export KUBECONFIG=$PWD/kubeconfig

start() { setsid "$@" </dev/null &>>"log/$1.log" & }

# Gives the node its own copy of each path and kernel setting that its components would change.
isolate() {
  local dir setting
  hostname node
  mount --make-rshared /
  for dir in /run /var/log /var/lib/cni; do
    mkdir -p $dir
    mount -t tmpfs tmpfs $dir
  done
  # Fixed, short paths: a socket's path holds 107 bytes at most, wherever the checkout is.
  for dir in kubelet containerd; do
    mkdir -p $dir /var/lib/$dir
    mount --bind $dir /var/lib/$dir
  done
  for setting in /proc/sys/{vm/{overcommit_memory,panic_on_oom},kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}}; do
    [[ -e $setting ]] || continue
    cat "$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "$setting"
  done
}

# connect PORT sets up the pods' bridge, and relays PORT of the host's loopback to the API server.
connect() {
  ip link set lo up
  ip link add pods address 02:00:00:00:00:01 up type bridge
  ip address add "$NODE_ADDRESS/16" dev pods
  ip route add 10.96.0.0/16 dev pods
  start socat UNIX-LISTEN:/run/api.sock,fork,backlog=512 TCP:127.0.0.1:6443,nodelay
  start nsenter --net=/proc/self/fd/3 socat "TCP-LISTEN:$1,bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=512" UNIX-CONNECT:/run/api.sock
}

start_containerd() {
  mkdir /run/cni
  cat >/run/cni/pods.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "isGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}]}
JSON
  cat >containerd.toml <<TOML
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/run/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
disable_apparmor = true
restrict_oom_score_adj = true # Lowering a score takes a capability that sandboxes withhold.
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/run/cni"}
TOML
  start containerd --config containerd.toml
}

start_api() {
  [[ -e /run/api.pid ]] && return
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$(hostname -I | cut -d' ' -f1)" \
    --cert-dir certs --tls-cert-file tls.crt --tls-private-key-file tls.key \
    --kubelet-client-certificate tls.crt --kubelet-client-key tls.key --kubelet-preferred-address-types InternalIP \
    --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range 10.96.0.0/16
  echo $! >/run/api.pid
}

stop_api() {
  [[ -e /run/api.pid ]] || return 0
  local pid
  pid=$(</run/api.pid)
  kill -KILL "$pid"
  wait_for 30 "the API server to stop" test ! -e "/proc/$pid"
  rm /run/api.pid
}

start_kubelet() {
  # Without cgroupsPerQOS two nodes on one machine share no control group. Container limits still hold.
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: "$PWD/tls.crt"}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
maxPods: 400
clusterDNS: [$NODE_ADDRESS]
clusterDomain: cluster.local
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
YAML
  start kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip "$NODE_ADDRESS"
}

start_api_clients() {
  start_kubelet
  start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --service-account-private-key-file accounts.key --root-ca-file tls.crt --flex-volume-plugin-dir /run/flex
  start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
  start kube-proxy --kubeconfig kubeconfig --cluster-cidr 10.244.0.0/16 --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  cat >Corefile <<COREFILE
. {
  bind $NODE_ADDRESS
  kubernetes cluster.local {
    kubeconfig kubeconfig driftsafe-dev
  }
}
COREFILE
  start coredns
}

boot() {
  isolate
  connect "$1"
  start etcd --data-dir etcd --quota-backend-bytes $((8 << 30))
  start_containerd
  start_api
  touch booted
  wait_for 120 "the API server" kubectl get --raw /readyz
  start_api_clients
  wait
}

case ${1:-} in
  boot) boot "$2" ;;
  start-api) start_api ;;
  stop-api) stop_api ;;
  *) die "use hack/cluster.sh" ;;
esac
