# Chooses the recorder and the event: perf, then perfrec, then ptracerec.
# It reads RECORDER, EVENT, MODE, PIDS and CGROUP, and changes nothing on the machine.
# shellcheck disable=SC2034 # the callers read what is chosen

CHOOSE_TAB=$(printf '\t')
CHOOSE_HARDWARE=
CHOOSE_WATCHER=

# choose_note CODE CAUSE FIX: a problem for the verdict.
choose_note() {
    [ -z "${PERFPIPE_NOTES-}" ] || note_problem "$@"
}

# choose_refuse WHAT CODE CAUSE FIX: always fails.
choose_refuse() {
    say "$1: $2: $3"
    [ -z "$4" ] || say "fix: $4"
    choose_note "$2" "$3" "$4"
    return 1
}

# choose_take_line KEY VALUE STATUS CAUSE FIX: one line of `pmuprobe plan`.
choose_take_line() {
    case $1 in
    passed | refused)
        choose_code=$3 choose_cause=$4 choose_fix=$5
        [ "$3" != busy ] || choose_busy=$4 choose_busy_fix=$5
        ;;
    hardware) choose_event=$2 CHOOSE_HARDWARE=1 ;;
    software) choose_event=$2 ;;
    user-only)
        USER_ONLY=1
        [ "$3" = ok ] || choose_user_cause=$4 choose_user_fix=$5
        ;;
    per-process | as-owner) choose_no_perf=$4 choose_no_perf_code=$3 choose_no_perf_fix=$5 ;;
    ring-pages)
        CHOOSE_PERF_OPTIONS="-m $2"
        [ "$2" -ge 512 ] || choose_small_ring=$4
        ;;
    esac
}

# choose_plan EVENT...: finds the first that samples, and what the target allows.
choose_plan() {
    [ -z "${PIDS-}" ] || set -- --pid "$PIDS" "$@"
    set -- --buffer-size "${BUFFER_SIZE:-$("$BIN/proctarget" --ring-size)}" "$@"
    choose_code=failed choose_cause='pmuprobe failed' choose_fix=
    choose_lines=$("$BIN/pmuprobe" plan "$@")
    choose_status=$?
    choose_old_ifs=$IFS choose_flags=$-
    set -f
    IFS='
'
    for choose_line in $choose_lines; do
        IFS=$CHOOSE_TAB
        # shellcheck disable=SC2086 # split at the tabs
        choose_take_line $choose_line '' ''
    done
    IFS=$choose_old_ifs
    case $choose_flags in *f*) ;; *) set +f ;; esac
    return "$choose_status"
}

choose_sampling_event() {
    if [ -n "$EVENT" ]; then
        case $EVENT in
        */*) ;;
        *,*)
            choose_code=unknown-event choose_cause='--event takes one event'
            choose_fix='count the others with --count'
            return 1
            ;;
        esac
        choose_plan -- "$EVENT" || { [ "$choose_code" = busy ] && choose_plan cpu-clock; }
    elif [ "${MODE:-cpu}" = cpu ]; then
        choose_plan cycles cpu-clock
    else
        choose_plan cpu-clock
    fi
}

# choose_find_perf [FEATURES]: sets choose_found_perf, or choose_no_perf and choose_no_perf_fix.
choose_find_perf() {
    choose_found_perf=$("$BIN/perfpick" ${1:+--need "$1"} 2>&1) && return
    # With nothing to fall back on, a perf that is only slow to load is worth the wait.
    case ${RECORDER-}:$choose_found_perf in
    perf:*'timed out'*)
        choose_found_perf=$("$BIN/perfpick" --timeout 12 ${1:+--need "$1"} 2>&1) && return
        ;;
    esac
    choose_no_perf=${choose_found_perf#perfpick: }
    choose_no_perf=${choose_no_perf%%?perfpick: fix: *}
    choose_no_perf_fix=${choose_found_perf##*perfpick: fix: }
    return 1
}

# Sets PERF_PATH, or fails with the reason in choose_no_perf.
choose_perf() {
    [ -z "$choose_no_perf" ] || return 1
    choose_no_perf_code=no-perf
    if [ -n "${CGROUP-}" ] && ! "$BIN/proctarget" --perf-cgroup --cgroup "$CGROUP" >/dev/null 2>&1; then
        choose_no_perf="perf cannot confine itself to '$CGROUP'"
        return 1
    fi
    # Newer kernels count a kernel call chain as kernel access, even where it would be empty.
    choose_find_perf ${USER_ONLY:+user-callchains} || return
    [ -z "$USER_ONLY" ] || CHOOSE_PERF_OPTIONS="$CHOOSE_PERF_OPTIONS --user-callchains"
    # This perf may be older than the event's spelling, or built without tracepoints.
    case ${choose_event%:u} in
    cycles | cpu-clock) ;;
    *)
        if ! "$choose_found_perf" record --dry-run -e "$choose_event" </dev/null >/dev/null 2>&1; then
            choose_no_perf="'$choose_found_perf' does not accept the event '$choose_event'"
            return 1
        fi
        ;;
    esac
    PERF_PATH=$choose_found_perf
}

# perf reads a process's mappings through its first thread.
choose_has_lost_first_thread() {
    for choose_pid in $(echo "${PIDS-}" | tr , ' '); do
        { read -r choose_stat <"/proc/$choose_pid/stat"; } 2>/dev/null || continue
        case ${choose_stat##*') '} in Z*) return 0 ;; esac
    done
    return 1
}

choose_perf_or_builtin() {
    if [ "$RECORDER" = perf ]; then
        choose_perf || choose_refuse 'cannot record with perf' "$choose_no_perf_code" \
            "$choose_no_perf" "use --recorder builtin${choose_no_perf_fix:+, or: $choose_no_perf_fix}"
    elif [ "$RECORDER" = auto ] && [ "${MODE:-cpu}" != cpu ]; then
        # Unbuffered perf wakes at every switch, and where it sees its own, wakes itself for good.
        RECORDER=builtin
    elif [ "$RECORDER" = auto ]; then
        choose_no_perf=${choose_no_perf:-$choose_small_ring}
        # On a busy host, a container's share of the CPU cannot keep up with everyone's snapshots.
        if [ -z "$choose_no_perf${PIDS-}${CGROUP-}" ] && in_pid_namespace; then
            choose_no_perf='perf would also sample every process outside this pid namespace'
        elif choose_has_lost_first_thread; then
            choose_no_perf="perf names nothing in a process whose main thread has ended"
        fi
        choose_perf && RECORDER=perf && return
        RECORDER=builtin
        say "using the builtin recorder, which needs no perf and loses nothing: $choose_no_perf"
    fi
}

choose_report_event() {
    if [ -n "$choose_busy" ]; then
        say "sampling cpu-clock instead: $choose_busy"
        choose_note busy "cpu-clock was sampled instead: $choose_busy" "$choose_busy_fix"
    fi
    if [ -n "$choose_user_cause" ]; then
        say "sampling user space only, so time in the kernel is left out: $choose_user_cause"
        choose_note paranoid "time in the kernel is left out: $choose_user_cause" "$choose_user_fix"
    fi
    EVENT=$choose_event
}

# choose_probe RECORDER_TOOL: fails with choose_probe_code, choose_probe_cause and choose_probe_fix.
choose_probe() {
    choose_answer=$(with_target "$BIN/$1" --probe 2>&1) && return
    case $choose_answer in
    *"$CHOOSE_TAB"*"$CHOOSE_TAB"*) ;;
    *) choose_answer="failed$CHOOSE_TAB$(printf %s "$choose_answer" | tr '\t\n' '  ')$CHOOSE_TAB" ;;
    esac
    choose_probe_code=${choose_answer%%"$CHOOSE_TAB"*}
    choose_probe_fix=${choose_answer##*"$CHOOSE_TAB"}
    choose_answer=${choose_answer#*"$CHOOSE_TAB"}
    choose_probe_cause=${choose_answer%"$CHOOSE_TAB"*}
    return 1
}

choose_ptrace() {
    choose_probe ptracerec || choose_refuse 'cannot record with ptrace' "$choose_probe_code" \
        "$choose_probe_cause" "$choose_probe_fix" || return
    RECORDER=ptrace EVENT=cpu-clock USER_ONLY=1 CHOOSE_HARDWARE=
}

choose_wants_a_clock() {
    case ${EVENT%:u} in '' | cpu-clock | task-clock) ;; *) return 1 ;; esac
}

choose_fall_to_ptrace() {
    if [ "$RECORDER" != auto ] || ! choose_wants_a_clock; then
        choose_refuse "cannot sample '${EVENT:-cpu-clock}'" "$choose_code" "$choose_cause" "$choose_fix"
    elif choose_ptrace; then
        say "using ptrace, so samples are fewer, approximate and without the kernel: $choose_cause"
        choose_note "$choose_code" "$choose_cause" "$choose_fix"
    else
        choose_refuse 'cannot record with perf events either' "$choose_code" "$choose_cause" \
            "$choose_fix"
    fi
}

# Sets RECORDER (perf, builtin or ptrace), EVENT, PERF_PATH, USER_ONLY and CHOOSE_PERF_OPTIONS.
# When nothing can record, or not what the user named, it prints the cause and the fix and fails.
choose_try() {
    PERF_PATH='' USER_ONLY='' CHOOSE_PERF_OPTIONS='' CHOOSE_HARDWARE=''
    choose_busy='' choose_user_cause='' choose_small_ring='' choose_no_perf='' choose_no_perf_fix=''
    if [ "$RECORDER" = ptrace ]; then
        choose_wants_a_clock || choose_refuse "cannot sample '$EVENT'" unsupported \
            'the ptrace recorder samples only time' 'leave out --event or --recorder' || return
        choose_ptrace
    elif choose_sampling_event; then
        choose_perf_or_builtin && choose_report_event
    else
        choose_fall_to_ptrace
    fi
}

choose_recorder() {
    choose_try || exit 1
}

# choose_watch RECORDER_PID: notes a problem if others take the counters during the recording.
choose_watch() {
    [ -n "$CHOOSE_HARDWARE" ] || return 0
    "$BIN/pmuprobe" watch --recorder "$1" </dev/null >/dev/null 2>&1 &
    CHOOSE_WATCHER=$!
}

choose_unwatch() {
    [ -n "$CHOOSE_WATCHER" ] || return 0
    kill -TERM "$CHOOSE_WATCHER" 2>/dev/null
    wait "$CHOOSE_WATCHER" 2>/dev/null
    CHOOSE_WATCHER=
}
