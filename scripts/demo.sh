#!/usr/bin/env bash
# A tour of Slipway in the sandbox, in ordinary commands. KEEP=1 leaves the sandbox and its clusters up.
set -euo pipefail
cd "$(dirname "$0")/.."

SLIPWAY_SANDBOX_DIR=$(mktemp -d "${TMPDIR:-/tmp}/slipway-demo.XXXXXX")
export SLIPWAY_SANDBOX_DIR
worker=

scene() { printf '\n=== %s\n' "$*"; }
show() { printf '\n$ %s\n' "$*"; }
run() { show "$@"; "$@"; }
fail() { printf 'demo: %s\n' "$*" >&2; exit 1; }
# expect WHAT ACTUAL WANTED
expect() { [ "$2" = "$3" ] || fail "$1: got '$2', expected '$3'"; printf '  checked: %s\n' "$1"; }
count() { grep -c "$@" || true; }
aws_writes() { slipway sandbox requests | count '"write":true'; }

start_worker() {
  show "slipway worker &"
  # It has only the rights of deploy/iam.
  (eval "$(slipway sandbox env --worker)" && exec slipway worker) >>"$SLIPWAY_SANDBOX_DIR/worker.log" 2>&1 &
  worker=$!
  disown
}

clean_up() {
  [ -z "$worker" ] || kill "$worker" 2>/dev/null || true
  slipway sandbox down
  rm -rf "$SLIPWAY_SANDBOX_DIR"
}
trap clean_up EXIT

await() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    [ "$SECONDS" -lt "$deadline" ] || fail "gave up waiting for: $*"
  done
}

delete_and_time() {
  local TIMEFORMAT="  back after %R s, kubectl's own time included"
  time {
    run kubectl -n kube-system delete deployment metrics-server --wait=false
    await kubectl -n kube-system get deployment metrics-server
  }
}

scene "A sandbox: no AWS account is used, and nothing leaves this machine"
run slipway sandbox up --no-worker
eval "$(slipway sandbox env)"
start_worker
await grep -q 'the worker is ready' "$SLIPWAY_SANDBOX_DIR/worker.log"

scene "From ten lines to a cluster with its five essential addons"
run cat examples/demo.yaml
run slipway apply -f examples/demo.yaml --yes
run slipway addon list demo
run slipway kubeconfig demo --merge
run kubectl get nodes
run helm list --all-namespaces
expect "two nodes are Ready" "$(kubectl get nodes | count ' Ready ')" 2
expect "five addons and four of EKS are Ready" "$(slipway addon list demo | count -E ' Ready( |$)')" 9
expect "five releases are deployed" "$(helm list --all-namespaces --deployed --short | count .)" 5

scene "The same spec again changes nothing"
writes=$(aws_writes)
run slipway plan -f examples/demo.yaml --exit-code
show slipway apply -f examples/demo.yaml --yes
slipway apply -f examples/demo.yaml --yes 2>/dev/null
expect "no write to AWS" "$(aws_writes)" "$writes"
expect "no new Helm revision" "$(kubectl get secrets --all-namespaces --selector owner=helm --no-headers | count .)" 5

scene "Importing a cluster that has aws-auth entries of its own"
run slipway sandbox cluster legacy --auth-mode CONFIG_MAP
slipway sandbox kubeconfig legacy >"$SLIPWAY_SANDBOX_DIR/owner"
owner() { kubectl --kubeconfig "$SLIPWAY_SANDBOX_DIR/owner" -n kube-system "$@"; }
map_roles() { owner get configmap aws-auth -o 'jsonpath={.data.mapRoles}'; }
theirs="$(map_roles)
# The on-call rota
- rolearn: arn:aws:iam::123456789012:role/oncall
  username: oncall
  groups: [system:masters]"
owner create configmap aws-auth --from-literal "mapRoles=$theirs
" --dry-run=client -o yaml | owner replace -f -
run slipway sandbox zone example.com
run slipway import legacy --region us-east-1 --dns-zone example.com --yes
show kubectl -n kube-system get configmap aws-auth
merged=$(map_roles)
printf '%s\n' "$merged"
expect "the owner's entries are intact" "${merged:0:${#theirs}}" "$theirs"
show slipway addon install legacy karpenter
if slipway addon install legacy karpenter; then fail "Karpenter was not refused"; fi

scene "A Service there gets a load balancer and a name, with no AWS credentials in the cluster"
listed() { slipway sandbox list 2>/dev/null | count "$1"; }
has_name() { [ "$(listed 'shop.example.com A ')" = "$1" ]; }
run cat examples/kubernetes/service.yaml
show kubectl apply -f examples/kubernetes/service.yaml
owner apply -f examples/kubernetes/service.yaml
await has_name 1
show kubectl get service shop
owner get service shop
run slipway sandbox list
address=$(owner get service shop -o 'jsonpath={.status.loadBalancer.ingress[0].hostname}')
expect "the name is an alias of the Service's load balancer" "$(listed "shop.example.com A .*alias $address")" 1
show kubectl delete service shop
owner delete service shop
await has_name 0
run slipway sandbox list
expect "the load balancer and its records are gone" "$(listed .)" 0

scene "A rollout that fails on its second cluster halts, and is undone"
cat >"$SLIPWAY_SANDBOX_DIR/rollout.yaml" <<'END'
kind: Rollout
name: keda
change: {patch: {addons: [{name: keda, valuesFrom: [{secret: kube-system/keda-values}]}]}}
waves: [{select: {env: dev}, soak: 2s}, {}]
END
show cat rollout.yaml
cat "$SLIPWAY_SANDBOX_DIR/rollout.yaml"
echo "  Only demo has that Secret."
run kubectl -n kube-system create secret generic keda-values --from-literal 'values.yaml={}'
show slipway rollout start -f rollout.yaml --yes
if slipway rollout start -f "$SLIPWAY_SANDBOX_DIR/rollout.yaml" --yes; then fail "the rollout did not halt"; fi
expect "demo has the addon" "$(slipway addon list demo | count -E '^keda .* Ready')" 1
run slipway rollout undo keda --yes --reason "legacy lacks the Secret"
run slipway history demo
expect "both are Ready without it" "$( (slipway status demo && slipway status legacy) | count -E '^(Phase: +Ready|keda)')" 2

scene "Leaving it as it was"
run slipway detach legacy --yes
expect "aws-auth is as it was" "$(map_roles)" "$theirs"

scene "Taking over a cluster that eksctl made, with no node replaced, and giving it back"
run slipway sandbox cluster old --like eksctl
slipway sandbox kubeconfig old >"$SLIPWAY_SANDBOX_DIR/owner"
node_ids() { owner get nodes -o 'jsonpath={.items[*].metadata.uid}'; }
nodes=$(node_ids)
show slipway convert cluster old --region us-east-1
slipway convert cluster old --region us-east-1 | tee "$SLIPWAY_SANDBOX_DIR/old.yaml"
show slipway apply -f old.yaml --take-over --yes
slipway apply -f "$SLIPWAY_SANDBOX_DIR/old.yaml" --take-over --yes
run slipway addon list old
expect "the nodes are the same" "$(node_ids)" "$nodes"
expect "eksctl's Metrics Server is not doubled" "$(slipway addon list old | count ' External')" 1
run slipway detach old --yes
run slipway sandbox cluster old --delete

scene "Drift is repaired, even after the worker is killed"
delete_and_time
run kill -KILL "$worker"
start_worker
echo "  Temporal gives the dead worker's watcher to the new one once it has missed its heartbeat."
delete_and_time
run slipway events demo
expect "still no new Helm revision" "$(kubectl get secrets --all-namespaces --selector owner=helm --no-headers | count .)" 5

if [ "${KEEP:-}" = 1 ]; then
  trap - EXIT
  # The worker is not the sandbox's own, so something has to end it when that goes down.
  (while slipway sandbox env; do sleep 1; done; kill "$worker") </dev/null >/dev/null 2>&1 &
  scene "The sandbox stays up"
  echo "Temporal UI:  $SLIPWAY_SANDBOX_UI"
  printf 'To use it:    export SLIPWAY_SANDBOX_DIR=%q; eval "$(bin/slipway sandbox env)"\n' "$SLIPWAY_SANDBOX_DIR"
  echo "To end it:    bin/slipway sandbox down"
  exit 0
fi

scene "Destroying it, with the load balancer and the volume that it has made since"
run kubectl apply -f examples/kubernetes
has_made() { [ "$(listed '^load balancer ')$(listed '^volume .*2 GiB')" = 11 ]; }
await has_made
run slipway sandbox list
run slipway destroy demo --yes
if slipway status demo 2>/dev/null || slipway sandbox kubeconfig demo >/dev/null 2>&1; then fail "the cluster is still there"; fi
echo "  checked: the cluster is gone"
expect "so is all that it made" "$(listed .)" 0
expect "the worker's policies denied it nothing" "$(slipway sandbox requests | grep -v '"tagsUnseen":true' | count '"denied":')" 0
