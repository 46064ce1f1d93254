#!/usr/bin/env bats
# collect start --memory, on programs whose allocations are known.

load ../helpers/common
load ../helpers/collect
load ../helpers/memory

resident() { awk '/^VmRSS/ { print $2 * 1024 }' "/proc/$1/status"; }

@test "without BPF there is grown, which agrees with the kernel and says whom it blames" {
    need setpriv
    need_root
    start_waiting "$(keeper)" split 1000
    before=$(resident "$PID")
    COLLECT_WITH=(setpriv --bounding-set '-bpf,-sys_admin')
    record_memory
    contains "$COLLECT_SAID" "there is only 'grown'"
    growth=$(($(resident "$PID") - before))
    near "$(verdict m .memory.resident_growth_bytes)" "$growth" 5
    [ "$(verdict m '[.covered_percent, .memory.held_bytes, .event] | @csv')" = ',,"grown"' ]
    fold m 2>notes
    contains "$(<notes)" 'whoever touched a page first'
    near "$(weight m.folded 'main;')" "$growth" 15
}

@test "realloc, frees on another thread, parts of mappings and forks are right" {
    need_root
    start_waiting "$(keeper)" corners
    record_memory
    fold m
    for expected in grow_by_realloc:4 shrink_to_nothing:0 hand_over:0 keep_in_thread:5 \
        keep_aligned:6 keep_half_a_mapping:7 keep_in_parent:2 keep_in_child:3; do
        near "$(weight m.folded "${expected%:*}")" $((${expected#*:} * MIB)) 1 || fail "$expected"
    done
    fold m --event allocated
    near "$(weight m.folded grow_by_realloc)" $((10 * MIB)) 1
}

@test "a loop of malloc and free gets probes in slices, and no held" {
    need_root
    start_waiting "$(keeper)" spin 1000
    record_memory
    contains "$(verdict m '.problems[] | select(.code == "memory-slices").cause')" "there is no 'held'"
    [ "$(verdict m .memory.held_bytes)" = null ]
    fold m
    between 95 "$(share m.folded 'main;spin')" 100
}

@test "no probe is left after kill -9, and a neighbour never has one" {
    need_root
    start_waiting "$(keeper)" split 10
    neighbour=$PID
    start_waiting "$(keeper)" split 10
    plain=$(malloc_begins "$PID")
    start_recording m --memory --pid "$PID"
    [ "$(malloc_begins "$PID")" != "$plain" ]
    [ "$(malloc_begins "$neighbour")" = "$plain" ]
    kill -KILL -- "-$COLLECT_PID"
    is_plain() { [ "$(malloc_begins "$PID")" = "$plain" ]; }
    wait_until is_plain
    let_it_work
}

@test "options that contradict --memory are refused" {
    for options in '--memory --off-cpu' '--memory --event cycles' '--memory --recorder ptrace' \
        '--max-slowdown 5' '--memory --max-slowdown 0'; do
        # shellcheck disable=SC2086 # several words
        run -2 collect start --pid $$ $options
    done
}

@test "the manual's recipe runs" {
    need_root
    start_waiting "$(keeper)" split 200
    awk '/^```/ { if (code) exit; code = 1; next } code' "$ROOT/share/doc/memory.md" >recipe.sh
    target=$PID COLLECT_LOG=log
    spawn env PID="$target" sh -e recipe.sh >views 2>log
    COLLECT_PID=$PID
    wait_until is_recording
    PID=$target let_it_work
    await_recording
    was_saved
    [[ $(<views) == *MiB*keep_a*keep_b*churn* ]]
}
