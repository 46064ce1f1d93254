#!/usr/bin/env bats
# A kernel gives at most one sample a tick on each CPU, so this takes about a quarter of an hour.

load ../helpers/common
load ../helpers/collect
load ../helpers/limits
load ../helpers/ptrace

teardown() { limits_teardown; }

@test "no call returns differently across 100,000 ptrace samples" {
    local each until=0 total=${PTRACE_SAMPLES:-100000}
    # As in a container. Across scheduling groups, a thread that often sleeps is seldom preempted.
    limit_group cpu
    TOGETHER=("${COLLECT_WITH[@]}")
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
