# For the suites that check samples against the kernel's accounts.
# Load it after groups.
# shellcheck disable=SC2016,SC2034 # inner shells; the suites read these

codes() { verdict t '[.problems[].code] | join(" ")'; }
cause() { verdict t ".problems[] | select(.code == \"$1\") | .cause"; }
is_covered() { between 85 "$(verdict t .covered_percent)" 130 && lacks "$(codes)" coverage; }

# end_recording: Ctrl-C, for one that may have no samples to save.
end_recording() {
    kill -INT -- "-$COLLECT_PID"
    await_recording
}

# spawn_master [COMMAND]...: sets PID to a shell that waits, and WORKER to its busy grandchild.
spawn_master() {
    cp "$(workload hot.c)" worker
    spawn sh -c '("$@" ./worker 600; true) & wait' - "$@"
    WORKER=$(wait_until pgrep -x -s "$PID" worker)
}

has_lines() { (($(wc -l <"$1") >= $2)); }

# record_pool [OPTION]...: sets TRUTH to the percentage of brief_job, by the threads' own clocks.
record_pool() {
    mkfifo ask
    exec 7<>ask
    spawn "${IN_GROUP[@]}" "${COLLECT_WITH[@]}" sh -c "exec $(workload pool.c) 500 <ask" >clocks
    echo >ask && wait_until has_lines clocks 1
    start_recording t --pid "$PID" --event cpu-clock "$@"
    echo >ask && wait_until has_lines clocks 2
    wait_for_cpu "$PID" 500
    echo >ask && wait_until has_lines clocks 3
    stop_recording
    TRUTH=$(awk 'NR == 2 { a = $1; b = $2 } END { print int(100 * ($1 - a) / ($1 - a + $2 - b)) }' clocks)
    fold t
}

pool_is_fair() {
    between $((TRUTH - 8)) "$(share t.folded brief_job '(brief|steady)_job')" $((TRUTH + 8))
}

has_samples() { (($(tracecheck --json t.trace.partial/spool | jq .samples) >= $1)); }
