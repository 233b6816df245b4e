#!/usr/bin/env bash
# Shows the main job on the local cluster, in the namespace driftsafe-demo. Run it with `make demo`.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$ROOT"
NAMESPACE=driftsafe-demo
PATH=$ROOT/bin:$PATH
[[ -f $DEV/runner-image && -x bin/kubectl-driftsafe ]] || die "the local cluster or the plugin is missing: run make demo"

# A kubeconfig of its own keeps the namespace out of every command.
export KUBECONFIG=$DEV/demo-kubeconfig
install -m 600 "$DEV/kubeconfig" "$KUBECONFIG"
kubectl config set-context --current --namespace $NAMESPACE >/dev/null

BOLD='' PLAIN=''
if [[ -t 1 && ! ${NO_COLOR:-} ]]; then BOLD=$'\e[1m' PLAIN=$'\e[0m'; fi

chapter() { printf '\n%s== %s%s\n' "$BOLD" "$1" "$PLAIN"; }

tell() { printf '\n' && printf '%s\n' "$@"; }

# show COMMAND... prints a command and runs it.
show() {
  local word line=
  for word; do
    if [[ $word == *[\ \{\"]* ]]; then line+=" '$word'"; else line+=" $word"; fi
  done
  printf '\n%s$%s%s\n' "$BOLD" "$line" "$PLAIN"
  "$@"
}

# await WORKSPACE CONDITION REASON
await() {
  kubectl wait "tfws/$1" --for "jsonpath={.status.conditions[?(@.type==\"$2\")].reason}=$3" --timeout 3m >/dev/null && return
  kubectl driftsafe status "$1"
  die "$2 of workspace $1 did not get the reason $3"
}

start_afresh() {
  if kubectl get namespace $NAMESPACE &>/dev/null; then
    say "Removing the last demo"
    kubectl delete tfws --all --timeout 3m >/dev/null
    kubectl delete namespace $NAMESPACE --timeout 3m >/dev/null
  fi
  kubectl create namespace $NAMESPACE >/dev/null
  kubectl label namespace $NAMESPACE pod-security.kubernetes.io/enforce=restricted >/dev/null
  kubectl apply --filename examples/deployer.yaml >/dev/null
  wait_for 60 "the namespace's ServiceAccount" kubectl get serviceaccount default
}

# The cluster may have no route out, so a pod of the runner's image, which has git, serves the examples.
serve_git() {
  say "Serving examples/ from a git server in the cluster"
  kubectl apply --filename - >/dev/null <<YAML
apiVersion: v1
kind: Service
metadata: {name: git}
spec: {selector: {app: git}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: git, labels: {app: git}}
spec:
  terminationGracePeriodSeconds: 0
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: git
    image: $(<"$DEV/runner-image")
    workingDir: /tmp
    command: [sh, -c, "until [ -e ready ]; do sleep 0.1; done; exec ./gitserver"]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
YAML
  CGO_ENABLED=0 go build -ldflags '-s -w' -o "$DEV/gitserver" ./hack/gitserver
  kubectl wait pod/git --for condition=Ready --timeout 3m >/dev/null
  tar -c examples -C "$DEV" gitserver | kubectl exec --stdin git -- sh -ec '
    tar -x && mv examples examples.git && cd examples.git
    git init --quiet --initial-branch main && git add .
    git -c user.name=demo -c user.email=demo@example.test commit --quiet --message "Add the examples"
    touch ../ready'
  wait_for 60 "the git server" kubectl exec git -- timeout 2 git ls-remote "http://git.$NAMESPACE.svc/examples.git"
}

# create_release NAME FOLDER makes a workspace of a module that installs a chart in this namespace.
create_release() {
  kubectl driftsafe create "$1" "$2" --dry-run |
    kubectl patch --local --filename - --type merge --output yaml --patch \
      "spec: {runner: {serviceAccountName: deployer, env: [{name: HELM_NAMESPACE, value: $NAMESPACE}]}}" |
    kubectl apply --filename -
}

from_git() {
  chapter "1. A module from git is planned and applied"
  show kubectl apply -f examples/git.yaml
  await greeting Ready InSync
  show kubectl driftsafe logs greeting
  show kubectl get tfws
  show kubectl driftsafe outputs greeting
}

healed() {
  chapter "2. An inconsistent plan heals itself"
  tell "This Helm release takes a value that is known only during the apply, so its first apply fails with" \
    '"Provider produced inconsistent final plan". Nothing was written, so it is safe to plan again.' ""
  create_release late-value test/cases/helm-late-value
  await late-value Inconsistent Recovered
  await late-value Ready InSync
  show kubectl driftsafe status late-value
}

paused() {
  chapter "3. A chart that can never match its plan is paused"
  tell "This chart calls genCA, so it renders differently each time, and repeating its apply would never end." \
    "driftsafe sees that in two plans, and pauses before it installs anything." ""
  create_release generated-ca test/cases/helm-generated-ca
  await generated-ca Stalled NondeterministicManifest
  show kubectl driftsafe status generated-ca
}

drift() {
  chapter "4. Drift is reported, approved and corrected"
  show kubectl apply -f examples/drift.yaml
  await settings Ready InSync
  tell "Someone edits the ConfigMap by hand. The next check reports that, and changes nothing."
  show kubectl patch configmap settings -p '{"data":{"log_level":"debug"}}'
  show kubectl driftsafe reconcile settings
  await settings Ready DriftDetected
  show kubectl driftsafe status settings
  show kubectl driftsafe approve settings --yes --wait --timeout 3m
  await settings Ready InSync
  show kubectl get configmap settings -o 'jsonpath={.data}{"\n"}'
}

start_afresh
serve_git
from_git
healed
paused
drift
chapter "5. What needs a person comes first"
show kubectl driftsafe list
tell "All of it is still running. To look around:" "" \
  "  export KUBECONFIG=$KUBECONFIG PATH=$ROOT/bin:$TOOLS/bin:\$PATH" \
  "  kubectl driftsafe dashboard" "" "make dev-down removes the cluster."
