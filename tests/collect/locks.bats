#!/usr/bin/env bats
# --locks: who waits for a lock, and who held it.

load ../helpers/common
load ../helpers/collect
load ../helpers/calltree
load ../helpers/locks

setup() {
    common_setup
    need_root
}

@test "a convoy on a mutex names both sides, without frame pointers, and idle threads add nothing" {
    spawn_ready "$(workload convoy.c -fomit-frame-pointer)"
    record_convoy
    has_convoy want_briefly hold_long
    [ "$(weight t.folded idle_on)" = 0 ]
    [ "$(verdict t .recorder)" = bpf ]
    local format
    for format in top tree html speedscope script; do
        collect view t.trace.zip --format "$format" >shown
        [ "$format" = html ] || grep -qF '[released by]' shown
    done
}

@test "without BPF the waiters come alone, and the verdict says so" {
    spawn_ready "$(workload convoy.c)"
    record_convoy --recorder builtin
    contains "$COLLECT_SAID" 'without their holders'
    contains "$(verdict t '.problems[].code')" no-holders
    between 90 "$(share t.folded 'want_briefly;.*pthread_mutex_lock')" 100
    [ "$(weight t.folded 'idle_on|released by')" = 0 ]
}

@test "a program that only waits for work has no contention" {
    spawn_ready "$(workload convoy.c)"
    run -1 collect start t --pid "$PID" --locks --duration 300ms
    contains "$output" 'no thread was seen to wait for a lock'
    lacks "$output" 'collect finish'
    [ ! -e t.trace.partial ]
    run -2 collect start t --pid "$PID" --locks --off-cpu
}

@test "the manual's recipe names the holder" {
    awk '/^```/ { code = $0 == "```sh"; next } code' "$ROOT/share/doc/locks.md" >recipe.sh
    spawn_ready "$(workload convoy.c)"
    local target=$PID
    spawn env PID="$target" sh -e recipe.sh >tree 2>err
    wait_until grep -q '^recording' err
    kill -USR1 "$target"
    wait "$PID"
    contains "$(grep -A 8 -F '[released by]' tree)" hold_long
}
