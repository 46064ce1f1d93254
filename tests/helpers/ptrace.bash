# Traces programs that would notice a careless stop, at the highest rate, and counts the samples.

SAMPLES=0
WITNESSES=()
# The words that start each witness and each recorder, such as in a cgroup.
TOGETHER=()

# reported FILE NAME
reported() { awk -v name="$2" '$1 == name { print $2 }' "$1"; }

# trace_into NAME PID [OPTION]...: sets PID to the recorder's.
trace_into() {
    spawn "${TOGETHER[@]}" ptracerec --pid "$2" --rate 1000 "${@:3}" >"$1.stream" 2>"$1.err"
}

# samples_in NAME
samples_in() {
    stackfmt --format folded --weight samples <"$1.stream" >"$1.counts" 2>/dev/null || true
    weight "$1.counts"
}

has_samples() { (($(samples_in "$1") >= $2)); }

# start_witnesses [MODE]...: each judges its own calls.
start_witnesses() {
    local mode program
    (($#)) || set -- streams kernel waits filtered signals wakeups
    for mode; do
        program=calls.c
        [[ $mode != @(signals|wakeups) ]] || program=touchy.c
        spawn "${TOGETHER[@]}" "$(workload "$program")" "$mode" >"$mode.seen"
        WITNESSES+=("$mode:$PID")
    done
}

# trace_witnesses SECONDS: one recorder for each.
trace_witnesses() {
    local each recorders=()
    for each in "${WITNESSES[@]}"; do
        trace_into "${each%:*}" "${each#*:}" --duration "$1" --snapshot-size 512
        recorders+=("$PID")
    done
    for each in "${recorders[@]}"; do
        wait "$each"
    done
    for each in "${WITNESSES[@]}"; do
        SAMPLES=$((SAMPLES + $(samples_in "${each%:*}")))
    done
}

witnesses_saw_nothing() {
    local each mode
    for each in "${WITNESSES[@]}"; do
        kill -TERM "${each#*:}"
        wait "${each#*:}"
        mode=${each%:*}
        if [ "$mode" = signals ]; then
            between 100 "$(reported signals.seen sent)" 1e12
            [ "$(reported signals.seen received)" = "$(reported signals.seen sent)" ]
        else
            [ "$(reported "$mode.seen" wrong)" = 0 ] || fail "$mode: $(<"$mode.seen")"
        fi
    done
}

# output_is_unchanged COMMAND...: compares a traced run's output with an untraced one's.
output_is_unchanged() {
    rm -f traced
    mkfifo traced
    # It starts once cmp opens the FIFO.
    spawn "${TOGETHER[@]}" sh -c 'exec "$@" >traced' sh "$@"
    local target=$PID
    trace_into output "$target" --snapshot-size 512
    wait_until test -s output.stream
    cmp traced <("$@")
    wait "$target"
    wait "$PID"
    SAMPLES=$((SAMPLES + $(samples_in output)))
}

# outputs_are_unchanged MEGABYTES
outputs_are_unchanged() {
    need python3
    output_is_unchanged dd if=/dev/zero bs=1M count="$1" status=none
    output_is_unchanged python3 -u -c "for i in range($1 * 4): print(str(i % 10) * 250000)"
}
