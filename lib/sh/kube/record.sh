# kubectl collect: one recording, of $JOB_NAME, from the upload to the archive's return.
# kubectl can cut a stream short and still exit 0, so every transfer is held to a checksum.

RECORD_TRIES=3

# in_pod [-i] STEP [ARG]...: runs a step of pod.sh where the route leads.
in_pod() {
    record_stdin=
    [ "$1" != -i ] || { record_stdin=-i && shift; }
    # The script travels in the request's URL, so it goes without comments and indentation.
    kube exec $record_stdin "$AT_POD" -c "$AT_CONTAINER" -- sh -c \
        "$(sed -e 's/^ *//' -e '/^#/d' -e '/^$/d' "$PERFPIPE_HOME/lib/sh/kube/pod.sh")" perfpipe "$@"
}

record_sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -c -64
}

# What the last step said, less kubectl's note of its exit status.
record_complaint() {
    grep -v '^command terminated with exit code' "$JOB/error"
}

# record_find_release ARCH: sets TARBALL to a static release for that architecture.
record_find_release() {
    case $1 in
    x86_64 | aarch64) ;;
    *) die "unsupported architecture '$1': perfpipe runs on x86_64 and aarch64" ;;
    esac
    TARBALL=$RELEASE
    [ ! -f "$RELEASE" ] || return 0
    if [ -z "$RELEASE" ] && grep -qsx "$1" "$PERFPIPE_HOME/ARCHITECTURE"; then
        TARBALL=$SCRATCH/$1.tar.gz record_top=${PERFPIPE_HOME##*/}
        [ -e "$TARBALL" ] || {
            tar -C "$PERFPIPE_HOME/.." -czf "$JOB/tarball" "$record_top/bin" "$record_top/lib" \
                "$record_top/share" && ln "$JOB/tarball" "$TARBALL" 2>/dev/null
        } || [ -e "$TARBALL" ] || die "cannot pack '$PERFPIPE_HOME'"
        return
    fi
    record_folder=${RELEASE:-$PERFPIPE_HOME/dist}
    TARBALL=$record_folder/perfpipe-$(sed -n 's/^VERSION=//p' "$BIN/collect")-linux-$1.tar.gz
    [ -f "$TARBALL" ] || die "there is no static release for $1 to send: '$TARBALL' is missing" \
        "run 'make dist' in a checkout, or give --release the tarball"
}

# Puts perfpipe in a new folder, FOLDER, where the route leads. On failure, WHY says why.
record_install() {
    if ! record_place=$(in_pod prepare 2>"$JOB/error"); then
        WHY=$(record_complaint)
        case $WHY in
        *'executable file'*'not found'* | *'no such file'*) WHY='it has no shell' ;;
        *Forbidden*) die "cannot run a command in the pod: $WHY" "ask for the right to create pods/exec" ;;
        esac
        return 1
    fi
    FOLDER=${record_place#* }
    record_find_release "${record_place%% *}"
    record_try=0 record_sum=$(record_sha256 "$TARBALL")
    until in_pod -i receive "$FOLDER" "$record_sum" <"$TARBALL" 2>"$JOB/error"; do
        record_try=$((record_try + 1))
        [ "$record_try" -ge "$RECORD_TRIES" ] || continue
        WHY=$(record_complaint)
        record_clean
        return 1
    done
}

record_clean() {
    [ -z "$FOLDER" ] || in_pod clean "$FOLDER" 2>/dev/null ||
        [ -n "$HELPER" ] || ! record_is_alive || say "cannot remove '$FOLDER' from the pod"
    FOLDER=
}

# The container that we entered still runs, in a pod that is not being deleted.
record_is_alive() {
    record_query='{.metadata.deletionTimestamp}'
    for record_list in container initContainer ephemeralContainer; do
        record_query="$record_query {.status.${record_list}Statuses[?(@.state.running)].containerID}"
    done
    # With no answer, assume the best: the caller then tries again.
    kube_ask get pod "$AT_POD" --ignore-not-found -o "jsonpath=$record_query" || return 0
    case $ANSWER in
    ' '*"$AT_ID"*) ;;
    *) return 1 ;;
    esac
}

record_reach() {
    AT_POD=$JOB_NAME CONTAINER_ID='' SHARED_PIDS=''
    [ -z "$POD$SELECTOR" ] || route_read_pod
    AT_CONTAINER=$CONTAINER AT_ID=$CONTAINER_ID
    if [ -n "$NODE" ]; then
        if [ -z "$POD$SELECTOR" ]; then
            CONTAINER_ID=${CONTAINER##*/}
        elif [ "$POD_NODE" != "$NODE" ]; then
            die "the pod runs on '$POD_NODE', not on '$NODE'" "give '--node $POD_NODE'"
        fi
        SHARED_PIDS=1
        route_node
    else
        if [ -z "$EPHEMERAL$CAPABILITIES" ]; then
            record_install && return
            say "cannot record inside '$CONTAINER': $WHY; adding an ephemeral container"
        fi
        route_ephemeral
    fi
    record_install || die "cannot install in the container from '$IMAGE': $WHY" \
        "give --image one with busybox in it"
}

# Shows collect's messages as they come, but holds `saved` and the verdict back until it is true.
record_relay() {
    while IFS= read -r record_line; do
        case $record_line in
        'saved '*)
            record_file=${record_line%%.trace.zip: *}
            printf '%s\n' "${record_line#*.trace.zip: }" >"$JOB/summary.${record_file##*/}"
            [ -n "$SERIES$VISIT" ] || cat >"$JOB/verdict"
            ;;
        'command terminated with exit code'*) ;;
        *) printf '%s%s\n' "${WHO:+$WHO: }" "$record_line" >&2 ;;
        esac
        case $record_line in
        recording*) : >"$JOB/recording" && kube_settle ;;
        esac
    done
}

record_run() {
    # Where other containers' processes are in sight, the target is picked out by its cgroup.
    record_only=
    [ -n "$TARGETED" ] || [ -z "$SHARED_PIDS" ] || record_only=$CONTAINER_ID
    # A whole node's runtimes are left alone, as they are on any host.
    if [ -n "$NODE" ] && [ -z "$TARGETED$CONTAINER_ID$WAKE_GIVEN" ]; then
        START_OPTIONS="$START_OPTIONS --no-wake"
    fi
    [ -z "$DETACH" ] || { left_detach "$record_only" && exit; }
    set -- "$FOLDER" "$record_only" "$JOB_NAME"
    { eval "in_pod -i record \"\$@\" $START_OPTIONS $COMMAND" <&4 2>&1 >&5 | record_relay; } 5>&1
}

# record_ask STEP LAST_WORDS: sets ANSWER to what a step prints, once that ends as it should.
record_ask() {
    record_try=0
    until record_answer=$(in_pod "$1" "$FOLDER" 2>"$JOB/error") && printf '%s\n' "$record_answer" | grep -qxE "$2"; do
        record_try=$((record_try + 1))
        if ! record_is_alive; then
            FOLDER=
            die "the container ended, or its pod was deleted, and the recording with it" \
                "a recording made with --node outlives its target"
        fi
        [ "$record_try" -lt "$RECORD_TRIES" ] || record_die_keeping "cannot reach the recording: $(record_complaint)"
        sleep "$record_try"
    done
    ANSWER=$record_answer
}

# A broken connection stops the recording, so this waits for it to be saved.
record_get_result() {
    record_ask result '[0-9]+ (kept|none)'
    STATUS=${ANSWER% *} record_result=$ANSWER
    # The earlier archives of a series are good, however it ended.
    if [ "$STATUS" = 0 ] || [ -n "$SERIES" ]; then record_deliver_all; fi
    case $STATUS:${record_result#* } in
    0:*) [ "$DELIVERED" != 0 ] || die "the pod has lost the archive" ;;
    *:kept) record_die_keeping "the recording failed" ;;
    1:* | 2:*) exit "$STATUS" ;;
    *) die "collect $(describe_status "$STATUS") in the pod" "if the pod is short of memory, use --node" ;;
    esac
    : >"$JOB/saved"
}

record_die_keeping() {
    record_kept=$FOLDER FOLDER=''
    record_for=${HELPER:+, for ten minutes} HELPER=''
    die "$1" "what was recorded is kept in '$record_kept' of the container '$AT_CONTAINER'$record_for: \
fetch it with 'kubectl cp -c $AT_CONTAINER $AT_POD:$record_kept/out FOLDER'"
}

# Fetches the archive into $PARTIAL. A short transfer is resumed, and a wrong one begun again.
record_fetch() {
    record_try=0 record_have=0
    while [ "$record_try" -lt "$RECORD_TRIES" ]; do
        # The pod sends no more than it promised.
        in_pod send "$FOLDER" "$FILE" "$record_have" 2>"$JOB/error" |
            head -c "$((SIZE - record_have))" >>"$PARTIAL" 2>"$JOB/write-error" ||
            record_die_keeping "cannot write '$PARTIAL': $(cat "$JOB/write-error")"
        record_had=$record_have record_have=$(($(wc -c <"$PARTIAL")))
        if [ "$record_have" = "$SIZE" ]; then
            [ "$(record_sha256 "$PARTIAL")" != "$SHA256" ] || return 0
            : >"$PARTIAL"
            record_have=0
        fi
        [ "$record_have" -gt "$record_had" ] || record_try=$((record_try + 1))
    done
    record_die_keeping "cannot fetch the archive whole, with its checksum: $(record_complaint)"
}

# Fetches $FILE. One with the time in its name keeps that name.
record_deliver() {
    record_output=$(kube_place "$JOB_NAME" trace.zip)
    if [ "$FILE" != "$JOB_NAME.trace.zip" ] && { [ -z "$OUTPUT" ] || [ -d "$OUTPUT" ]; }; then
        record_output=${OUTPUT:+${OUTPUT%/}/}$FILE
    fi
    [ "$OUTPUT" = - ] || [ -n "$FORCE" ] || [ ! -e "$record_output" ] ||
        record_die_keeping "'$record_output' exists already"
    if [ "$OUTPUT" = - ]; then
        PARTIAL=$JOB/archive record_output='to stdout'
        record_fetch
        cat "$PARTIAL" || record_die_keeping "cannot write the archive to stdout"
    else
        PARTIAL=$(mktemp -- "$record_output.XXXXXX") || record_die_keeping "cannot write '$record_output'"
        record_fetch
        mv -f -- "$PARTIAL" "$record_output" || record_die_keeping "cannot write '$record_output'"
    fi
    # If the connection broke, the verdict never reached us.
    record_summary=$(cat "$JOB/summary.${FILE%.trace.zip}" 2>/dev/null) || record_summary="see 'collect check'"
    printf 'saved %s: %s\n' "$record_output" "$record_summary" >&2
    if [ -z "$SELECTOR" ] && [ -e "$JOB/verdict" ]; then cat "$JOB/verdict" >&2; fi
}

# Sets DELIVERED, their count. Each leaves the pod once it is here.
record_deliver_all() {
    record_ask list end
    printf '%s\n' "$ANSWER" | sed '$d' >"$JOB/archives"
    DELIVERED=$(($(wc -l <"$JOB/archives")))
    # The pod chooses these words, and one of them becomes a name here.
    ! grep -qvE '^[0-9]{1,18} [0-9a-f]{64} [a-z0-9][a-z0-9._-]*[.]trace[.]zip$' "$JOB/archives" ||
        record_die_keeping "cannot understand the pod's list of archives"
    [ "$DELIVERED" -le 1 ] || [ -z "$OUTPUT" ] || [ -d "$OUTPUT" ] ||
        record_die_keeping "there are $DELIVERED archives: give --output a folder"
    while read -r SIZE SHA256 FILE <&7; do
        record_deliver
        [ -z "$VISIT" ] || in_pod drop "$FOLDER" "$FILE"
    done 7<"$JOB/archives"
}

record_on_exit() {
    [ -z "$PARTIAL" ] || rm -f -- "$PARTIAL"
    [ "$HELPER" = node ] || [ -n "$VISIT" ] || record_clean
    route_leave
    rm -f "$JOB/pid"
}

# Runs in a subshell of its own: `die` fails this job only.
kube_record() {
    FOLDER='' HELPER='' PARTIAL=''
    trap record_on_exit EXIT
    # shellcheck disable=SC2016 # the child's parent is this subshell
    sh -c 'echo $PPID' >"$JOB/pid"
    ! kube_is_stopped || die "interrupted before the recording began"
    [ -z "$VISIT" ] || { left_visit && exit; }
    record_reach
    ! kube_is_stopped || die "interrupted before the recording began"
    record_run
    record_get_result
}
