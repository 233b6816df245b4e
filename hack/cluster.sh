#!/usr/bin/env bash
# The local cluster of this checkout: kind where a Docker engine answers, otherwise a native node.
# Usage: hack/cluster.sh COMMAND
#   up, down             Start it unless it runs, and write .dev/kubeconfig; remove it.
#   address              Print the address at which pods reach a server started with exec.
#   exec COMMAND...      Become COMMAND, on the network that has that address.
#   import ARCHIVE       Add an image archive ("-" for standard input) to the node.
#   ctr ARGUMENT...      Run containerd's client on the node.
#   stop-api, start-api  Kill the API server; start it again and wait until it is ready.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
export KUBECONFIG=$DEV/kubeconfig

if [[ -d $DEV/node ]] || ! docker_answers; then
  # shellcheck source=hack/cluster-native.sh
  source "$ROOT/hack/cluster-native.sh"
else
  # shellcheck source=hack/cluster-kind.sh
  source "$ROOT/hack/cluster-kind.sh"
fi

api_ready() { kubectl get --raw /readyz --request-timeout 3s; }

command=${1:-}
case $command in
  up | down | address | exec | ctr) shift && "cluster_$command" "$@" ;;
  import) cluster_ctr images import - <"${2/#-//dev/stdin}" >/dev/null ;;
  stop-api) cluster_stop_api ;;
  start-api) cluster_start_api && wait_for 120 "the API server" api_ready ;;
  *) sed -n '2,9s/^# //p' "$0" >&2 && exit 2 ;;
esac
