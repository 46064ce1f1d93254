# kubectl collect: how to get a shell that can see the target. That is the pod's own container, an
# ephemeral container beside it, or a pod on its node. Each route sets AT_POD, AT_CONTAINER and
# AT_ID, that container's id.
# shellcheck disable=SC2034 # record.sh reads these

# What a container of ours runs. It ends when told to, or ten minutes after its last recording, so
# that none outlives a plugin that was killed. It goes into JSON as it is: no '"' and no '\'.
# shellcheck disable=SC2016 # for the container's shell
ROUTE_HOLD='trap exit TERM; : >/tmp/perfpipe-helper; idle=0;
while [ $idle -lt 600 ] && [ ! -e /tmp/perfpipe-done ]; do
sleep 1; idle=$((idle + 1)); [ ! -e /tmp/perfpipe-busy ] || idle=0; done'
ROUTE_IMAGE=busybox:1.36
ROUTE_START_SECONDS=120

# Sets CONTAINER, CONTAINER_ID, POD_NODE, SHARED_PIDS, the target's RUN_AS_USER and RUN_AS_GROUP if
# its spec gives them, and SECURITY: the other members of its securityContext, as JSON.
route_read_pod() {
    route_default='.metadata.annotations.kubectl\.kubernetes\.io/default-container'
    kube_ask get pod "$JOB_NAME" -o "jsonpath={$route_default} {.spec.containers[*].name}" ||
        die "cannot find the pod '$JOB_NAME': $ANSWER" "see 'kubectl get pods', and choose the namespace with -n"
    route_names=${ANSWER#* }
    if [ -z "$CONTAINER" ]; then
        CONTAINER=${ANSWER# } CONTAINER=${CONTAINER%% *}
        [ "$CONTAINER" = "$route_names" ] ||
            say "took the container '$CONTAINER' of: $route_names; -c chooses another"
    fi

    route_own="[?(@.name==\"$CONTAINER\")]" route_query=
    for route_list in container initContainer; do
        route_query="$route_query
id {.status.${route_list}Statuses$route_own.containerID}
running {.status.${route_list}Statuses$route_own.state.running.startedAt}
name {.spec.${route_list}s$route_own.name}"
        for route_key in runAsUser runAsGroup runAsNonRoot allowPrivilegeEscalation privileged \
            capabilities.add capabilities.drop seccompProfile seLinuxOptions appArmorProfile; do
            route_query="$route_query
$route_key {.spec.${route_list}s$route_own.securityContext.$route_key}"
        done
    done
    kube_ask get pod "$JOB_NAME" -o "jsonpath=node {.spec.nodeName}
shared {.spec.hostPID}{.spec.shareProcessNamespace}
runAsUser {.spec.securityContext.runAsUser}
runAsGroup {.spec.securityContext.runAsGroup}$route_query" || die "cannot read the pod: $ANSWER"
    printf '%s\n' "$ANSWER" >"$JOB/pod"

    CONTAINER_ID='' POD_NODE='' SHARED_PIDS='' RUN_AS_USER='' RUN_AS_GROUP='' SECURITY=''
    route_found='' route_running='' route_added='' route_dropped='[]'
    while read -r route_key route_value; do
        case ${route_value:+$route_key} in
        '') ;;
        name) route_found=1 ;;
        running) route_running=1 ;;
        id) CONTAINER_ID=${route_value##*/} ;;
        node) POD_NODE=$route_value ;;
        shared) case $route_value in *true*) SHARED_PIDS=1 ;; esac ;;
        runAsUser) RUN_AS_USER=$route_value ;;
        runAsGroup) RUN_AS_GROUP=$route_value ;;
        capabilities.add) route_added=${route_value#\[} route_added=${route_added%\]} ;;
        capabilities.drop) route_dropped=$route_value ;;
        *) SECURITY="$SECURITY\"$route_key\":$route_value," ;;
        esac
    done <"$JOB/pod"
    for route_value in $CAPABILITIES; do
        route_added=${route_added:+$route_added,}\"$route_value\"
    done
    SECURITY="$SECURITY\"capabilities\":{\"add\":[$route_added],\"drop\":$route_dropped}"
    [ -n "$route_found" ] ||
        die "the pod has no container '$CONTAINER'" "give -c one of: $route_names"
    [ -n "$route_running" ] ||
        die "the container '$CONTAINER' is not running" "see 'kubectl describe pod $JOB_NAME'"
}

# route_await STATUS_LIST: waits until AT_CONTAINER runs, or is known not to.
route_await() {
    route_status=".status.${1}[?(@.name==\"$AT_CONTAINER\")]"
    route_state=$route_status.state
    route_deadline=$(($(date +%s) + ROUTE_START_SECONDS))
    while :; do
        kube_ask get pod "$AT_POD" -o "jsonpath={.status.phase}:{$route_state.running.startedAt}:\
{$route_state.*.reason}{.status.reason}: {$route_state.*.message}{.status.message} \
{$route_status.containerID}" ||
            die "lost the pod '$AT_POD': $ANSWER"
        case $ANSWER in
        Running:[0-9]*) AT_ID=${ANSWER##*/} && return ;;
        *::*Image*)
            die "cannot pull the image '$IMAGE': ${ANSWER#*::}" \
                "give --image one that the cluster can pull, with busybox in it"
            ;;
        *::*Err* | *::Completed* | Failed:* | Succeeded:*)
            die "the container from '$IMAGE' did not start: ${ANSWER#*::}" \
                "give --image one with busybox in it, or see 'kubectl describe pod $AT_POD'"
            ;;
        esac
        ! kube_is_stopped || die "interrupted before the recording began"
        [ "$(date +%s)" -lt "$route_deadline" ] ||
            die "the container from '$IMAGE' did not start in $ROUTE_START_SECONDS s" \
                "see 'kubectl describe pod $AT_POD'"
        sleep 0.3
    done
}

# route_add_ephemeral UID GID: beside the target, with its privileges and no more. So it passes
# the admission that the pod passed, and may trace the target.
route_add_ephemeral() {
    AT_CONTAINER=perfpipe-$(od -An -N3 -tx1 /dev/urandom | tr -d ' \n')
    route_strict='"runAsNonRoot":true,"allowPrivilegeEscalation":false,
        "seccompProfile":{"type":"RuntimeDefault"},"capabilities":{"drop":["ALL"]}'
    # A namespace may have become stricter since its pod was admitted.
    for route_security in "$SECURITY" "$route_strict"; do
        echo "{\"securityContext\":{$route_security,\"runAsUser\":$1,\"runAsGroup\":$2}}" >"$JOB/custom.json"
        if kube debug "$JOB_NAME" --quiet --container "$AT_CONTAINER" \
            --target "$CONTAINER" --image "$IMAGE" --image-pull-policy IfNotPresent --profile baseline \
            --custom "$JOB/custom.json" -- sh -c "$ROUTE_HOLD" >"$JOB/error" 2>&1; then
            route_await ephemeralContainerStatuses
            HELPER=ephemeral
            return
        fi
        if [ "$1" = 0 ] || [ -n "$CAPABILITIES" ] || ! grep -q PodSecurity "$JOB/error"; then break; fi
    done
    route_fix="record from the node's side: add '--node $POD_NODE'"
    ! grep -q 'unknown flag' "$JOB/error" || route_fix='use kubectl 1.30 or later'
    die "cannot add an ephemeral container: $(cat "$JOB/error")" "$route_fix"
}

route_ephemeral() {
    IMAGE=${IMAGE:-$ROUTE_IMAGE}
    # kubectl 1.30 hides --custom without this.
    export KUBECTL_DEBUG_CUSTOM_PROFILE=true
    # An image can set its own user, which only a look at the process tells.
    route_guess=0
    if kube_ask get pod "$JOB_NAME" -o 'jsonpath={..runAsNonRoot}'; then
        case $ANSWER in *true*) route_guess=65532 ;; esac
    fi
    route_user=${RUN_AS_USER:-$route_guess}
    route_group=${RUN_AS_GROUP:-0}
    [ -n "$RUN_AS_USER" ] || route_group=${RUN_AS_GROUP:-$route_guess}
    route_add_ephemeral "$route_user" "$route_group"
    route_owner=$(in_pod owner "$CONTAINER_ID" 2>"$JOB/error") ||
        die "cannot see the target from an ephemeral container: $(cat "$JOB/error")" \
            "record from the node's side: add '--node $POD_NODE'"
    case $route_owner in
    "$route_user $route_group") ;;
    *[!0-9\ ]* | '') die "cannot tell the target's user from '$route_owner'" ;;
    *)
        route_leave
        route_add_ephemeral "${route_owner% *}" "${route_owner#* }"
        ;;
    esac
}

# route_set PATH JSON: one step of a JSON patch.
route_set() {
    printf '{"op":"add","path":"/spec/%s","value":%s},' "$1" "$2"
}

route_node() {
    route_patch=$(
        route_set nodeName "\"$NODE\""
        route_set containers/0/command "[\"sh\",\"-c\",\"$ROUTE_HOLD\"]" | tr '\n' ' '
        [ -z "$IMAGE" ] || route_set containers/0/image "\"$IMAGE\""
        for route_value in $CAPABILITIES; do
            route_set containers/0/securityContext/capabilities/add/- "\"$route_value\""
        done
    )
    route_manifest=${MANIFEST:-$SHARE/k8s/node.yaml}
    kube_ask patch --local -f "$route_manifest" --type json -p "[${route_patch%,}]" -o json ||
        die "cannot use '$route_manifest': $ANSWER"
    printf '%s\n' "$ANSWER" >"$JOB/node.json"
    # A cluster before 1.30 drops the AppArmor field, unless it is told to validate.
    kube_ask create --validate=false -f "$JOB/node.json" \
        -o 'jsonpath={.metadata.name} {.spec.containers[0].name} {.spec.containers[0].image}' ||
        die "cannot make a pod on the node: $ANSWER" \
            "give -n a namespace that allows hostPID (Pod Security 'privileged'), such as kube-system"
    HELPER=node AT_POD=${ANSWER%% *} IMAGE=${ANSWER##* }
    AT_CONTAINER=${ANSWER#* } AT_CONTAINER=${AT_CONTAINER% *}
    route_await containerStatuses
}

# Ends the container that we added, if any. Kubernetes keeps an ephemeral one's entry in the pod.
route_leave() {
    case $HELPER in
    ephemeral) kube exec "$AT_POD" -c "$AT_CONTAINER" -- touch /tmp/perfpipe-done 2>/dev/null ;;
    node)
        kube_ask delete pod "$AT_POD" --ignore-not-found --grace-period=1 --timeout=30s ||
            say "cannot delete the pod '$AT_POD': $ANSWER"
        ;;
    esac
    HELPER=
}
