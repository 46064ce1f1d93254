# Pods on the test node, and the plugin run as a user at a terminal would run it.
# shellcheck disable=SC2034 # the suites read these

# Changes to the plain pod, as jq filters.
RESTRICTED='.spec.securityContext = {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: "RuntimeDefault"}}
    | .spec.containers[0].securityContext += {allowPrivilegeEscalation: false, capabilities: {drop: ["ALL"]}}'
BARE='.spec.containers[0] |= (.image = "localhost/bare:1" | .securityContext.readOnlyRootFilesystem = true)'

# create_pod NAME [FILTER]: one container, "app", which runs the hot workload.
create_pod() {
    jq -n --arg name "$1" '{apiVersion: "v1", kind: "Pod", metadata: {name: $name},
        spec: {nodeName: "node", restartPolicy: "Never", terminationGracePeriodSeconds: 0,
            containers: [{name: "app", image: "localhost/app:1", command: ["/bin/hot", "600"]}]}}
        | '"${2-.}" | kubectl create -n "${NAMESPACE:-default}" -f -
}

start_pod() {
    create_pod "$@" && kubectl wait -n "${NAMESPACE:-default}" --for=condition=Ready "pod/$1" --timeout=90s
}

# pid_of_pod NAMESPACE NAME: its first container's process, as the node sees it.
pid_of_pod() {
    local id
    id=$(kubectl get pod -n "$1" "$2" -o 'jsonpath={.status.containerStatuses[0].containerID}')
    ctr -n k8s.io tasks list | awk -v id="${id##*/}" '$1 == id { print $2 }'
}

# start_plugin ARG...: like start_recording.
start_plugin() {
    COLLECT_LOG=$(mktemp "$BATS_FILE_TMPDIR/plugin.XXXXXX")
    spawn kubectl collect "$@" 2>"$COLLECT_LOG"
    COLLECT_PID=$PID
    wait_until is_recording || fail "$(<"$COLLECT_LOG")" || return
    grep -q '^recording' "$COLLECT_LOG" || fail "it did not record: $(<"$COLLECT_LOG")"
}

# helpers_have_ended NAMESPACE POD
helpers_have_ended() {
    kubectl get pod -n "$1" "$2" -o json |
        jq -e '.status.ephemeralContainerStatuses | length > 0 and all(.state.terminated)'
}
