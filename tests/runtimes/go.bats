#!/usr/bin/env bats
# Go's stacks, against those that its own profiler sees.

load ../helpers/common
load ../helpers/collect
load ../helpers/go

setup() {
    common_setup
    need go jq
}

@test "Go is right across the system stack, the vdso and cgo" {
    go_is_right go 1 builtin ptrace perf
}

@test "a stripped Go PIE with cgo has Go's frames named and right" {
    GO_FLAGS=(-buildmode=pie '-ldflags=-s -w')
    go_is_right go 1 builtin
}

@test "by frame pointers alone, a skipped Go caller is put back or its stack is not whole" {
    spawn "$(go_workload go 0)" 600 - deep leaf
    record_pid t "$PID" 500 --recorder perf --stacks fp
    fold t
    # A direct call names the caller of a leaf with no frame. A call through a pointer does not.
    between 97 "$(share t.folded ";main.inDeep;$(printf 'main.descend;%.0s' {0..40})main.leaf" 'descend.*leaf')" 100
    local skipped
    skipped=$(share t.folded 'main.work;main.leaf')
    between 20 "$skipped" 80
    between "$((90 - ${skipped%.*}))" "$(verdict t .whole_stack_percent)" "$((100 - ${skipped%.*}))"
}

@test "an idle Go thread's wait is charged to no goroutine, and the verdict says what is unseen" {
    local recorder
    spawn "$(go_workload go 0)" 600 - park
    for recorder in auto builtin ptrace; do
        record_pid t "$PID" 20 --force --off-cpu --recorder "$recorder"
        fold t
        between 90 "$(share t.folded '^[^;]*;runtime\.(mcall|mstart|clone)')" 100
        [ "$(weight t.folded 'main\..*runtime\.(findRunnable|findrunnable|stopm)')" = 0 ]
        contains "$(verdict t '.problems[].cause')" "parked goroutines are not seen"
    done
}
