# The command line of each recorder.
# shellcheck disable=SC2034 # pipeline.sh reads RECORDER_NAME

RECORDER_FULL_SNAPSHOT=8192

recorder_try_bpf() {
    if recorder_why=$(with_target "$BIN/offcpurec" --probe 2>&1); then
        RECORDER=bpf
    else
        recorder_why=${recorder_why#*"$CHOOSE_TAB"}
        say "using context switches instead of BPF: ${recorder_why%"$CHOOSE_TAB"*}"
        return 1
    fi
}

# perf takes a frame-pointer chain or a snapshot, never both.
recorder_choose_stacks() {
    if [ "$STACKS" = auto ] && [ "$MODE" != cpu ]; then
        STACKS=dwarf
    elif [ "$STACKS" = auto ] && [ $# -gt 0 ]; then
        STACKS=$("$BIN/proctarget" --stacks -- "$1") || exit 1
    elif [ "$STACKS" = auto ]; then
        STACKS=$(with_target "$BIN/proctarget" --stacks) || exit 1
    fi
    recorder_graph=fp
    [ "$STACKS" = dwarf ] || return 0
    recorder_size=$("$BIN/proctarget" --snapshot-size --rate "$SAMPLE_RATE") || exit 1
    recorder_graph=dwarf,$recorder_size
    [ "$recorder_size" -ge "$RECORDER_FULL_SNAPSHOT" ] ||
        say "taking $recorder_size bytes of stack a sample, to suit this many cores at this rate"
}

# recorder_choose [COMMAND]...: settles RECORDER, EVENT, STACKS and SAMPLE_RATE, or dies.
recorder_choose() {
    [ -z "$EVENTS_ONLY" ] || return 0
    recorder_asked=$RECORDER recorder_asked_stacks=$STACKS
    if [ "$MODE:$RECORDER" != off-cpu:auto ] || ! recorder_try_bpf; then
        choose_recorder || exit 1
    fi
    recorder_settle "$@"
}

recorder_settle() {
    SAMPLE_RATE=${RATE:-1000}
    case $RECORDER in
    perf) RECORDER_NAME=perf && recorder_choose_stacks "$@" ;;
    builtin) RECORDER_NAME=perfrec ;;
    ptrace) RECORDER_NAME=ptracerec SAMPLE_RATE=${RATE:-99} ;;
    bpf) RECORDER_NAME=offcpurec EVENT=off-cpu ;;
    esac
    if [ -n "$MORE_EVENTS" ] && [ "$RECORDER:$MODE" != perf:cpu ]; then
        say "counting $MORE_EVENTS without stacks: only perf, on CPU time, samples several events"
        MORE_EVENTS=
    fi
    note_fact recorder "$RECORDER"
    note_fact event "$EVENT"
    note_fact stacks "$STACKS"
    case $RECORDER:$MODE:$PIDS in perf:cpu:?* | builtin:cpu:?*) note_fact sampled-by thread ;; esac
    [ "$RECORDER" = bpf ] || note_fact rate "$SAMPLE_RATE"
}

# Sets recorder_threads to those that perf would find.
recorder_list_threads() {
    recorder_threads=' '
    [ "$RECORDER" = perf ] || return 0
    for recorder_pid in $(echo "$PIDS" | tr , ' '); do
        set -- "/proc/$recorder_pid/task"/*
        [ ! -e "/proc/$recorder_pid" ] || recorder_threads="$recorder_threads$* "
    done
}

recorder_has_new_thread() {
    for recorder_thread in $recorder_threads; do
        case $recorder_threads_before in *" $recorder_thread "*) ;; *) return 0 ;; esac
    done
    return 1
}

# recorder_gives_way FAILED: perf lists a target's threads long before it attaches to them. It never
# samples one that begins in between, and it fails if one ends.
recorder_gives_way() {
    recorder_threads_before=$recorder_threads
    recorder_list_threads
    case $recorder_threads in ' ' | "$recorder_threads_before") return 1 ;; esac
    [ -n "$1" ] || recorder_has_new_thread || return
    recorder_why='threads began or ended while perf was attaching, which it cannot follow'
    if [ "$recorder_asked" != auto ] || { [ -z "$1" ] && [ -n "$MORE_EVENTS" ]; }; then
        say "warning: $recorder_why; '--recorder builtin' can"
        return 1
    fi
    say "using the builtin recorder: $recorder_why"
}

recorder_take_builtin() {
    RECORDER=builtin STACKS=$recorder_asked_stacks
    recorder_settle
}

recorder_summary() {
    case ${EVENTS_ONLY:+events}:$MODE in
    events:*) echo ".NET events only" ;;
    :off-cpu) echo "$RECORDER_NAME, blocked time" ;;
    :thread-time) echo "$RECORDER_NAME, thread time at $SAMPLE_RATE Hz" ;;
    *) echo "$RECORDER_NAME, $EVENT at $SAMPLE_RATE Hz" ;;
    esac
}

recorder_advice() {
    if [ "$RECORDER" = perf ]; then
        echo "try '--recorder builtin'; 'collect doctor' shows what works here"
    else
        echo "'collect doctor' shows what works here"
    fi
}

# Prints the events that perf samples, one a line.
recorder_perf_events() {
    # Only samples wake perf, so without those of switches it needs some that waittime will drop.
    if [ "$MODE:$USER_ONLY" = off-cpu: ]; then
        echo dummy
    else
        printf '%s\n' "$EVENT"
    fi
    if [ "$MODE" != cpu ] && [ -z "$USER_ONLY" ]; then
        case $STACKS in
        fp) echo context-switches/period=1/ ;;
        *) echo "context-switches/period=1,call-graph=dwarf,stack-size=$RECORDER_FULL_SNAPSHOT/" ;;
        esac
    fi
    for recorder_event in $(echo "$MORE_EVENTS" | tr , ' '); do
        [ "$recorder_event" = "${EVENT%:u}" ] || echo "$recorder_event${USER_ONLY:+:u}"
    done
}

recorder_run_perf() {
    # Without --no-buffering a mapping reaches idinject after its process may be gone.
    set -- "$PERF_PATH" record -o - -k mono --no-buffering --sample-cpu --proc-map-timeout 5000 \
        -F "$SAMPLE_RATE" --call-graph "$recorder_graph"
    # perf 5.1 and later watch for BPF programs, from a thread that takes a second to stop.
    if "$PERF_PATH" record --dry-run --no-bpf-event >/dev/null 2>&1; then
        set -- "$@" --no-bpf-event
    fi
    [ "$MODE" = cpu ] || set -- "$@" --switch-events
    # perf's own ring holds only some 30 snapshots.
    # shellcheck disable=SC2086 # several words
    set -- "$@" -m "$(recorder_perf_size)" $CHOOSE_PERF_OPTIONS
    recorder_group=
    [ -z "$CGROUP" ] || recorder_group=$("$BIN/proctarget" --cgroup "$CGROUP" --perf-cgroup) || exit
    set -f
    for recorder_event in $(recorder_perf_events); do
        set -- "$@" -e "$recorder_event" ${recorder_group:+-G "$recorder_group"}
    done
    if [ -n "$PIDS" ]; then
        set -- "$@" -p "$PIDS"
    else
        set -- "$@" -a
    fi
    # The user's .perfconfig could change the stream, and DEBUGINFOD_URLS stall it.
    export PERF_CONFIG=/dev/null DEBUGINFOD_URLS=''
    recorder_exec "$@"
}

# perf reads a bare number as pages, and wants one capital letter after any other.
recorder_perf_size() {
    recorder_size=${BUFFER_SIZE:-$("$BIN/proctarget" --ring-size)}
    recorder_number=${recorder_size%%[!0-9]*}
    recorder_unit=$(echo "${recorder_size#"$recorder_number"}B" | tr bkmg BKMG)
    printf '%s%.1s\n' "$recorder_number" "$recorder_unit"
}

recorder_exec() {
    printf '%s\n' "$*" >"$WORK/command"
    exec "$@"
}

# Becomes the recorder: run it in a subshell.
recorder_run() {
    [ "$RECORDER" != perf ] || recorder_run_perf
    set -- "$BIN/$RECORDER_NAME" --stacks "$STACKS"
    [ "$RECORDER" = bpf ] || [ "$MODE" = cpu ] || set -- "$@" "--$MODE"
    [ "$RECORDER" = bpf ] || set -- "$@" ${RATE:+--rate "$RATE"}
    [ "$RECORDER" != builtin ] ||
        set -- "$@" --event "$EVENT" ${BUFFER_SIZE:+--buffer-size "$BUFFER_SIZE"}
    with_target recorder_exec "$@"
}
