# kubectl collect: a recording that is left in the cluster, and the visits that fetch its archives.
# The cluster holds all the state, so a visit may come from another machine.
# shellcheck disable=SC2034 # record.sh and route.sh read these

# left_detach ID: after record_reach.
left_detach() {
    set -- "$FOLDER" "$1" "$JOB_NAME"
    eval "in_pod leave \"\$@\" $START_OPTIONS" 2>"$JOB/error"
    left_status=$?
    # Its own advice is for a shell in the pod.
    record_complaint | sed "s/'collect stop .*' stops/--fetch, --snapshot or --stop brings its archives/" |
        record_relay
    [ "$left_status" = 0 ] || exit "$left_status"
    FOLDER='' HELPER=''
    : >"$JOB/saved"
}

# Prints "POD/CONTAINER/HELPER" for each container in which one may have been left.
left_places() {
    if [ -n "$NODE" ]; then
        kube_ask get pods -l app.kubernetes.io/name=perfpipe \
            --field-selector "status.phase=Running,spec.nodeName=$NODE" \
            -o 'jsonpath={range .items[*]}{.metadata.name}/{.spec.containers[0].name}/node {end}' ||
            die "cannot list the pods: $ANSWER"
        echo "$ANSWER"
        return
    fi
    kube_ask get pod "$JOB_NAME" -o "jsonpath={range .status.containerStatuses[?(@.state.running)]}\
{.name}/ {end}{range .status.ephemeralContainerStatuses[?(@.state.running)]}{.name}/ephemeral {end}" ||
        die "cannot find the pod '$JOB_NAME': $ANSWER" "see 'kubectl get pods', and choose the namespace with -n"
    for left_place in $ANSWER; do
        case $left_place in
        perfpipe-*/ephemeral | "$CONTAINER/") ;;
        */) [ -z "$CONTAINER" ] || continue ;;
        *) continue ;;
        esac
        echo "$JOB_NAME/$left_place"
    done
}

# One recording, in $FOLDER. One that has ended goes once its archives are here.
left_visit_folder() {
    left_state=$(in_pod visit "$FOLDER" "$VISIT" 2>"$JOB/error")
    left_status=$?
    record_complaint | record_relay
    record_deliver_all
    case $left_state in
    running) [ "$DELIVERED" != 0 ] || say "it runs on, and has saved no archive since the last fetch" ;;
    ended)
        HELPER=${left_place##*/}
        [ "$HELPER" = node ] || record_clean
        route_leave
        ;;
    *) record_die_keeping "the recording failed" ;;
    esac
    [ "$left_status" = 0 ] || left_failed=1
}

left_visit() {
    left_found='' left_failed=''
    left_all=$(left_places) || exit 1
    for left_place in $left_all; do
        AT_POD=${left_place%%/*} AT_CONTAINER=${left_place#*/} AT_CONTAINER=${AT_CONTAINER%/*} AT_ID=''
        left_folders=$(in_pod left "$JOB_NAME" 2>"$JOB/error") || case $(record_complaint) in
        *Forbidden*) die "cannot run a command in the pod: $(record_complaint)" ;;
        esac
        printf '%s\n' "$left_folders" >"$JOB/folders"
        while IFS= read -r FOLDER <&6; do
            [ -z "$FOLDER" ] || { left_found=1 && left_visit_folder; }
        done 6<"$JOB/folders"
    done
    [ -n "$left_found" ] || die "no recording was left there, or its container has restarted since" \
        "leave one with --detach; one that is left with --node outlives its target"
    [ -n "$left_failed" ] || : >"$JOB/saved"
}
