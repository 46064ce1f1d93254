#!/usr/bin/env bats
# A kernel gives at most one sample a tick on each CPU, so this takes about ten minutes.

load ../helpers/common
load ../helpers/ptrace

@test "no call returns differently across 100,000 ptrace samples" {
    local each until=0 total=${PTRACE_SAMPLES:-100000}
    # One at a time, since recorders would compete for the ticks. Each has a share of the samples.
    for each in streams:3 signals:2 waits:10 filtered:15 kernel:36 wakeups:34; do
        WITNESSES=() until=$((until + total * ${each#*:} / 100))
        start_witnesses "${each%:*}"
        while ((SAMPLES < until)); do
            trace_witnesses 5
        done
        witnesses_saw_nothing
        echo "# $SAMPLES samples" >&3
    done
    outputs_are_unchanged 500
}
