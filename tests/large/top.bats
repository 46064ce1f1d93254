#!/usr/bin/env bats
# collect top: JIT names, and the other ways in which it ends.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034 # inner shells; the helpers read these

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/top

@test "it names JIT code live, and ends with its reader" {
    need node
    spawn node --perf-basic-prof "$ROOT/tests/workloads/hot.js" 600
    local node=$PID
    spawn sh -c "collect top $node --duration 60 | grep -m 1 -E '%  +[0-9.]+%  .* [^ ]*hot_?[aA]' >found"
    wait_until is_gone "$PID"
    rm -f "/tmp/perf-$node.map"
    [ -s found ]
    [ -z "$(ls tmp)" ]
}

@test "Ctrl-C, and the target's end, leave the terminal as it was found" {
    spawn_pair
    open_top --pid "$FIRST" --stacks fp --rate 200
    await shows hot_a
    press C-z C-c
    is_left_as_found
    rm after
    press "clear; echo on the first screen; collect top --pid $FIRST" Enter
    await shows 'q quit'
    kill "$FIRST"
    await shows 'the target has ended'
    is_left_as_found
}
