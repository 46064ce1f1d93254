#!/usr/bin/env bats
# kubectl collect against a real kube-apiserver, kubelet and containerd. Run by `make test-k8s`.

load ../helpers/common
load ../helpers/collect
load cluster

setup_file() {
    # Recording from the node's side must not reach the machine's own processes.
    [ -n "${OUTER_PID_NAMESPACE-}" ] && [ "$(readlink /proc/1/ns/pid)" != "$OUTER_PID_NAMESPACE" ] ||
        fail "run this through 'make test-k8s'" || return
    (cd "$BATS_FILE_TMPDIR" && sh "$ROOT/dist/install.sh" --prefix prefix)
    export PATH=$BATS_FILE_TMPDIR/prefix/bin:$PATH KUBECTL_COLLECT_IMAGE=localhost/busybox:1
    kubectl create namespace strict
    kubectl label namespace strict pod-security.kubernetes.io/enforce=restricted
}

teardown() {
    common_teardown
    kubectl delete pods --all --all-namespaces --force --grace-period=0 &>/dev/null
}

@test "a restricted pod gives a named profile at Ctrl-C, and keeps nothing of ours" {
    NAMESPACE=strict start_pod api "$RESTRICTED"
    start_plugin api -n strict
    wait_for_cpu "$(pid_of_pod strict api)" 6000
    stop_recording
    mv api-*.trace.zip api.trace.zip
    is_good api 8
    [ "$(verdict api .recorder)" = ptrace ]
    [ "$(stat -c %a api.trace.zip)" = 600 ]
    [ "$(grep -c '^saved' "$COLLECT_LOG")" = 1 ]
    grep -q '^saved api-[0-9-]*\.trace\.zip: .*samples' "$COLLECT_LOG"
    [ -z "$(kubectl exec -n strict api -- find /tmp -mindepth 1)" ]
    lacks "$(kubectl exec -n strict api -- ps)" perfpipe
    [ -z "$(kubectl get pod -n strict api -o 'jsonpath={.spec.ephemeralContainers}')" ]
    left_nothing
}

@test "the installer alone sets a pod up, through kubectl exec" {
    start_pod api
    kubectl exec -i api -- sh <"$ROOT/dist/install.sh"
    kubectl exec api -- /collect start --pid 1 --duration 2 --output - >api.trace.zip
    is_good api 10
}

@test "a restricted pod with no shell and a read-only root is recorded from an ephemeral container" {
    # Only the image knows its user, 4242:4343.
    NAMESPACE=strict start_pod bare "$RESTRICTED | $BARE | del(.spec.securityContext.runAsUser)"
    start_plugin bare -n strict --output bare.trace.zip
    wait_for_cpu "$(pid_of_pod strict bare)" 6000
    stop_recording
    contains "$COLLECT_SAID" "it has no shell"
    is_good bare 8
    wait_until helpers_have_ended strict bare
}

@test "a pod with a shell and nowhere to write gets an ephemeral container too" {
    start_pod sealed '.spec.containers[0].securityContext.readOnlyRootFilesystem = true'
    run -0 --separate-stderr kubectl collect sealed --duration 2 --output sealed.trace.zip
    contains "$stderr" "no folder that is writable and executable"
    is_good sealed 10
}

@test "--cap-add PERFMON turns tracing into real sampling, unless Pod Security forbids it" {
    start_pod api "$RESTRICTED"
    kubectl collect api --cap-add PERFMON --duration 1 --output api.trace.zip
    [ "$(verdict api .recorder)" = builtin ]

    NAMESPACE=strict start_pod api "$RESTRICTED"
    run -1 kubectl collect api -n strict --cap-add PERFMON --duration 1
    contains "$output" "violates PodSecurity"
    contains "$output" "--node node"
}

@test "the node's side names another user's pod and the kernel, with no privileged container" {
    NAMESPACE=strict start_pod bare "$RESTRICTED | $BARE"
    start_plugin --node node --output node.trace.zip
    kubectl get pods -l app.kubernetes.io/name=perfpipe -o json >helper.json
    wait_for_cpu "$(pid_of_pod strict bare)" 2000
    stop_recording
    fold node --process hot
    hot_split node.folded 5
    between 95 "$(share node.folded ';main;outer;hot_[ab]')" 100
    fold node
    grep -q '^kube.*sys' node.folded
    jq -e '.items[0].spec.containers[0].securityContext
        | (.privileged | not) and (.capabilities.add | index("SYS_ADMIN") | not)' helper.json
    [ -z "$(kubectl get pods -o name)" ]
}

@test "a pod recorded from its node gives only its own processes, and survives its deletion" {
    start_pod api
    start_pod other '.spec.containers[0].command = ["sh", "-c", "while :; do :; done"]'
    start_plugin api --node node --output api.trace.zip
    wait_for_cpu "$(pid_of_pod default api)" 1500
    kubectl delete pod api --grace-period=1
    await_recording
    was_saved
    is_good api 5
    [ "$(cut -d';' -f1 api.folded | sort -u)" = hot ]
}

@test "a namespace that forbids hostPID is named, with the fix" {
    run -1 kubectl collect --node node -n strict --duration 1
    contains "$output" "violates PodSecurity"
    contains "$output" "give -n a namespace that allows hostPID"
}

@test "three pods by selector give three archives and one flame graph, while a fourth is deleted" {
    for name in a b c d; do create_pod "web-$name" '.metadata.labels.app = "web"'; done
    kubectl wait --for=condition=Ready pods -l app=web --timeout=90s
    start_plugin -l app=web --output all
    grep -q '^recording 4 of 4 pods' "$COLLECT_LOG"
    kubectl delete pod web-d --grace-period=1
    for name in a b c; do wait_for_cpu "$(pid_of_pod default "web-$name")" 700; done
    kill -INT -- "-$COLLECT_PID"
    await_recording
    echo "$COLLECT_SAID"
    [ "$COLLECT_STATUS" = 1 ]
    contains "$COLLECT_SAID" "web-d: the container ended, or its pod was deleted"
    contains "$COLLECT_SAID" "no archive from 1 of 4 pods: web-d"
    [ "$(echo all/*)" = "all/merged.html all/web-a.trace.zip all/web-b.trace.zip all/web-c.trace.zip" ]
    for name in a b c; do
        is_good "all/web-$name" 8
        grep -q "web-$name" all/merged.html
    done
    grep -q hot_a all/merged.html
}

@test "--jobs bounds the pods in hand, which take turns only if there is a duration" {
    for name in a b; do create_pod "web-$name" '.metadata.labels.app = "web"'; done
    kubectl wait --for=condition=Ready pods -l app=web --timeout=90s
    run -1 kubectl collect -l app=web --jobs 1
    contains "$output" "give --duration"
    run -0 kubectl collect -l app=web --jobs 1 --duration 0.5
    [ "$(grep -oE '^(web-.: recording|saved web-.)' <<<"$output" | xargs)" = \
        "web-a: recording saved web-a web-b: recording saved web-b" ]
}

@test "-c picks one container where a pod shares its processes" {
    start_pod pair '.spec.shareProcessNamespace = true | .spec.containers |=
        [.[0] + {name: "proxy", command: ["sh", "-c", "while :; do :; done"]}, .[0]]'
    kubectl collect pair -c app --duration 1 --output - >pair.trace.zip
    fold pair
    [ "$(cut -d';' -f1 pair.folded | sort -u)" = hot ]
    kubectl collect pair -c proxy --ephemeral --duration 1 --output - >proxy.trace.zip
    fold proxy
    [ "$(cut -d';' -f1 proxy.folded | sort -u)" = sh ]
}

@test "a broken connection still brings back what was recorded" {
    start_pod api
    start_plugin api --output api.trace.zip
    wait_for_cpu "$(pid_of_pod default api)" 1000
    kill -KILL "$(pgrep -s "$COLLECT_PID" -f '^kubectl exec')"
    await_recording
    was_saved
    is_good api 8
}

@test "a plugin that is killed leaves no recorder running in the pod" {
    start_pod api
    start_plugin api
    kill -KILL -- "-$COLLECT_PID"
    wait_until kubectl exec api -- sh -c 'ls /tmp/perfpipe.*/status'
    lacks "$(kubectl exec api -- ps)" perfrec
}

@test "a launched command, and a failure in the pod, pass through" {
    start_pod idle '.spec.containers[0].command = ["sleep", "1000"]'
    run -0 --separate-stderr kubectl collect idle --output run.trace.zip -- sh -c "echo \"it's on\"; exec hot 1"
    [ "$output" = "it's on" ]
    is_good run 10

    run -1 kubectl collect idle --pid 4000000 --output none.trace.zip
    contains "$output" 4000000
    lacks "$output" saved
    run -2 kubectl collect idle --rate fast
    [ "$(echo ./*.trace*)" = ./run.trace.zip ]
    [ -z "$(kubectl exec idle -- find /tmp -mindepth 1)" ]
}

@test "what cannot be recorded is refused by name" {
    start_pod bare "$BARE"
    run -1 kubectl collect nosuch
    contains "$output" "cannot find the pod 'nosuch'"
    run -1 kubectl collect bare -c nosuch
    contains "$output" "give -c one of: app"
    run -1 kubectl collect --node nosuch
    contains "$output" "cannot find the node 'nosuch'"
    run -1 kubectl collect -l app=nosuch
    contains "$output" "no running pod matches 'app=nosuch'"
    run -1 kubectl collect bare --image localhost/nosuch:1
    contains "$output" "cannot pull the image 'localhost/nosuch:1'"
    run -1 kubectl collect bare --as nobody
    contains "$output" Forbidden
    echo mine >taken.zip
    run -1 kubectl collect bare --output taken.zip
    contains "$output" "exists already"
    [ "$(cat ./*)" = mine ]
}

has_fetched() { kubectl collect "$@" --fetch --output got && compgen -G 'got/*'; }

@test "a flight recorder is left in a pod, and its archives are fetched later" {
    start_pod api "$RESTRICTED"
    run -2 kubectl collect api --trigger cpu=hot --detach
    contains "$output" 'as in cpu=80'
    run -0 kubectl collect api --process hot --keep 2s --trigger cpu=5 --after 1s --repeat forever --detach
    contains "$output" 'recording '
    wait_until has_fetched api
    [ "$(collect check got/api-*.trace.zip --json | jq -r .trigger.condition)" = cpu=5 ]
    kubectl collect api --snapshot --output now.trace.zip
    fold now
    grep -q ';main;outer;hot_a' now.folded
    kubectl collect api --stop --output last.trace.zip
    fold last
    grep -q ';main;outer;hot_a' last.folded
    [ -z "$(kubectl exec api -- find /tmp -mindepth 1)" ]
    run -1 kubectl collect api --fetch
    contains "$output" 'no recording was left there'
}

@test "one that is left on the node outlives its target, and one beside a pod ends with its helper" {
    start_pod api
    kubectl collect api --node node --trigger exit --detach
    wait_for_cpu "$(pid_of_pod default api)" 1000
    kubectl delete pod api --grace-period=1
    wait_until has_fetched api --node node
    mv got/* last.trace.zip
    is_good last 8
    [ "$(verdict last .trigger.condition)" = exit ]
    kubectl collect api --node node --stop || true
    [ -z "$(kubectl get pods -o name)" ]

    start_pod bare "$BARE"
    kubectl collect bare --keep 5s --detach
    wait_for_cpu "$(pid_of_pod default bare)" 1000
    kubectl collect bare --stop --output bare.trace.zip
    fold bare
    grep -q ';main;outer;hot_a' bare.folded
    wait_until helpers_have_ended default bare
}

@test "its own side needs only a BSD-like userland, and none of our binaries" {
    local bsd=$PWD/bsd
    sh "$ROOT/tests/k8s/bsd.sh" "$bsd"
    for name in a b; do create_pod "web-$name" '.metadata.labels.app = "web"'; done
    PATH=$bsd sh "$ROOT/dist/install.sh" --prefix mac
    [ "$(ls mac/bin)" = kubectl-collect ]
    rm mac/lib/perfpipe/current/bin/perfpipe
    kubectl wait --for=condition=Ready pods -l app=web --timeout=90s
    PATH=$PWD/mac/bin:$bsd kubectl collect -l app=web -d 1s -o all 2>said
    lacks "$(<said)" 'not found'
    between 95 "$(verdict all/web-a .named_percent)" 100
    between 95 "$(verdict all/web-b .named_percent)" 100
}

@test "it works inside the cluster, with a service account and no kubeconfig" {
    start_pod api
    mkdir account
    kubectl config view --raw -o 'jsonpath={.users[0].user.token}' >account/token
    cp "$(kubectl config view --raw -o 'jsonpath={.clusters[0].cluster.certificate-authority}' |
        sed "s,^[^/],${KUBECONFIG%/*}/&,")" account/ca.crt
    printf default >account/namespace
    # shellcheck disable=SC2016 # for the inner shell
    env -u KUBECONFIG HOME="$PWD" KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=6443 \
        unshare -m sh -c 'mount -t tmpfs none /var/run && mkdir -p "$0" && cp account/* "$0" && exec "$@"' \
        /var/run/secrets/kubernetes.io/serviceaccount kubectl collect api -d 1s -o api.trace.zip
    between 95 "$(verdict api .named_percent)" 100
}
