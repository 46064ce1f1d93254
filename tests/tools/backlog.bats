#!/usr/bin/env bats
# A stage that falls behind, and what waits for it.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../helpers/common
load ../helpers/collect

setup() {
    common_setup
    need perf
}

# snapshots FILE: stock perf's stream of hot.c.
snapshots() {
    perf record -q -o - -e cpu-clock:u -F 1000 --call-graph dwarf,32768 -m 32M -- \
        env -i "$(workload hot.c)" 0.3 >"$1"
}

count() { tracecheck --json "$1" | jq "$2"; }

@test "a program that starts while a stage is held up keeps its name, with either recorder" {
    local recorder shell hot
    hot=$(workload hot.c)
    mkfifo go
    for recorder in perf builtin; do
        rm -f ran
        # The first program fills the pipes and the ring, and the second begins after that.
        spawn env -i sh -c 'read -r _ <go; cp "$0" late; "$0" 0.7; ./late 0.7; : >ran; read -r _ <go' "$hot"
        shell=$PID
        start_recording t --force --pid "$shell" --recorder "$recorder" --rate 500
        kill -STOP "$(stage_pid idinject)"
        echo >go
        wait_until test -e ran
        kill -CONT "$(stage_pid idinject)"
        stop_recording
        kill "$shell"
        wait_until is_gone "$shell"
        fold t
        between 250 "$(weight t.folded '^late;.*;main;outer;hot_[ab]')" 100000
        [ "$(verdict t .lost)" = 0 ]
    done
}

@test "perfdrain takes the padding from snapshots, and perf unwinds the same stacks" {
    snapshots raw
    perfdrain raw >lean
    (($(stat -c %s lean) < $(stat -c %s raw) / 2))
    perf script -i - --no-inline -F time,ip,sym <raw >expected
    grep -q ' main$' expected
    perf script -i - --no-inline -F time,ip,sym <lean | diff - expected
}

@test "past its limit perfdrain drops only samples, and counts each; from a file, none" {
    make -s -C "$ROOT" build/native/bench/multiply
    snapshots raw
    perfdrain raw >one
    local all times=$((100000000 / 8 / $(stat -c %s one) + 1))
    "$ROOT/build/native/bench/multiply" 8 "$times" <one >many
    all=$(count many '.samples + .lost')
    { cat many && : >sent; } | /usr/bin/time -f %M -o peak perfdrain |
        { wait_until test -e sent && cat; } >kept
    between 1000 "$(count kept .lost)" "$all"
    [ "$(count kept '.samples + .lost')" = "$all" ]
    between 1 "$(<peak)" 65536
    others() { perf script -i - --show-mmap-events --show-task-events -F comm -G <"$1" | grep PERF_RECORD; }
    diff <(others many) <(others kept)

    perfdrain many | cat >kept
    [ "$(count kept .samples)" = "$(count many .samples)" ]
}
