#!/usr/bin/env bats
# The collector inside its target's limits. tests/large/budget.bats has the whole sweep.

load ../helpers/common
load ../helpers/collect
load ../helpers/runtimes
load ../helpers/limits

teardown() { limits_teardown; }

@test "with 24 MB to spare there is a profile of Node, even from a folder in memory" {
    need node
    limit_memory 128
    make_tmpfs
    spawn_ballast node 104
    try_recording 'has_run_since NOW 700' --output tmpfs/t.trace.zip
    is_unharmed
    was_saved
    between 90 "$(collect check tmpfs/t.trace.zip --json | jq .covered_percent)" 110
}

@test "with no room it touches nothing, names the limit and says where to run instead" {
    limit_memory 128
    spawn_ballast c 120
    try_recording true
    is_unharmed
    [ "$COLLECT_STATUS" = 1 ]
    contains "$COLLECT_SAID" "the memory limit (128 MB"
    contains "$COLLECT_SAID" "$MEMORY"
    contains "$COLLECT_SAID" "fix: run it outside that limit"
    left_nothing
}

@test "with next to none it refuses without a single fork" {
    need strace
    limit_memory 128
    spawn_ballast c 124
    run -1 strace -f -o calls -e trace=fork,vfork,clone,clone3 "${COLLECT_WITH[@]}" collect start --pid "$PID"
    contains "$output" "the memory limit (128 MB"
    lacks "$(<calls)" '('
}

@test "a limit of the parent's counts as its own" {
    limit_memory 128
    mkdir "$MEMORY/below"
    LIMITED=("$MEMORY/below" "$MEMORY")
    COLLECT_WITH[-1]=$MEMORY/below
    spawn_ballast c 120
    try_recording true
    contains "$COLLECT_SAID" "of '$MEMORY')"
}

@test "a target that grows gets the memory, and what was recorded is saved" {
    limit_memory 128
    spawn_ballast c 96 121
    try_recording false
    was_saved
    wait_until has_said grown
    is_unharmed
    [[ $(verdict t '.problems[] | select(.code == "budget") | .cause') == *'stopped early'*'memory limit'* ]]
}

@test "however few pids are spare, it saves or names pids.max, and no fork of the target's fails" {
    local spare
    for spare in 0 4 7 11; do
        record_with_spare_pids "$spare"
        [ "$COLLECT_STATUS" = 1 ]
    done
    record_with_spare_pids 17
    was_saved
}

@test "a CPU quota, or --max-cpu, lowers the rate and the verdict says so" {
    limit_cpu 20
    spawn_inside "$(workload hot.c)" 1000
    try_recording 'has_run_since NOW 100'
    was_saved
    contains "$COLLECT_SAID" 'at 500 Hz'
    contains "$(verdict t '.problems[].code')" budget
    try_recording 'has_run_since NOW 100' --max-cpu 0.4
    contains "$COLLECT_SAID" 'at 100 Hz'
}

@test "--max-memory is kept to, and one that is too small is refused with one that is not" {
    spawn "$(workload hot.c)" 1000
    run -1 collect start t --pid "$PID" --max-memory 4M
    [[ $output =~ --max-memory\ ([0-9]+M) ]]
    record_pid t "$PID" 300 --max-memory "${BASH_REMATCH[1]}"
    is_good t 12
}
