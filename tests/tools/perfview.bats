#!/usr/bin/env bats
# The perfview text. tests/viewer/perfview.js holds it to each rule of PerfView's parser, and weighs
# it as PerfView does.

load ../helpers/common
load ../helpers/collect
load ../helpers/view

setup_file() { make_scenes shop waits summed gaps parallel events hostile bursts faults; }
setup() { use_scenes; }

as_perfview() { node "$ROOT/tests/viewer/perfview.js" "$1" | sort; }

weigh() { stackfmt --format perfview "$1.data" >text && as_perfview text; }

@test "each sample weighs one period, though PerfView ignores the field" {
    same "$(weigh shop)" $'cpu 100 [unknown]\ncpu 200 query\ncpu 300 alloc\ncpu 400 parse'
}

@test "an idle sample closes each gap, and each CPU's end" {
    same "$(weigh gaps)" $'cpu 49 early\ncpu 51 late'
    [ "$(grep -c '^swapper 0/0 ' text)" = 3 ]
    [ "$(grep -c ' idle (idle)$' text)" = 3 ]
}

@test "threads that run at once do not share a CPU" {
    same "$(weigh parallel)" $'cpu 100 left\ncpu 100 right'
}

@test "a wait is a switch out and a switch in, even where sums overlap" {
    same "$(weigh waits)" $'blocked 700 [unknown]\ncpu 300 work'
    same "$(weigh summed)" 'blocked 50 lock'
}

@test "a short burst of work counts as CPU time, though a sleep follows at once" {
    same "$(weigh bursts)" $'blocked 400 nap\ncpu 100 other\ncpu 100 work'
}

@test "a sample weighs in proportion to its period, from a file or a pipe" {
    same "$(weigh faults)" $'cpu 9 trickle\ncpu 91 burst'
    stackfmt --format perfview < <(cat faults.data) | cmp - text
}

@test "only one event is written, since PerfView takes all for CPU time" {
    weigh events >weights
    lacks "$(<weights)" compute
    contains "$(<weights)" touch
}

@test "names that PerfView would throw on, or garble, are respelled" {
    [ "$(weigh hostile | grep -c '^cpu 10 ')" = 12 ]
}

@test "the model refuses text that breaks each rule" {
    local head='app 1/1 [000] 1.000000: 1 cpu-clock:' good=$'\t1 f (m)'
    local idle=$'swapper 0/0 [000] 1.001000: 1 cpu-clock:\n\t0 idle (idle)' bad
    printf '%s\n\n' "$head"$'\n'"$good" "$idle" >text
    same "$(as_perfview text)" 'cpu 1 f'
    for bad in "pool 1/4 ${head#app }"$'\n'"$good" "-my $head"$'\n'"$good" "# note"$'\n'"$head"$'\n'"$good" \
        "$head"$'\n\t1 () (m)' "$head"$'\n\t1 f (m (deleted))' "$head"$'\n\t1 f (perf-1.map)' \
        "$head"$'\n\t1 größe (m)' "$head"$'\n\t1 f ('"$(printf 'm%.0s' {1..300})"')'; do
        printf '%s\n\n' "$bad" "$idle" >text
        run -1 node "$ROOT/tests/viewer/perfview.js" text
    done
}

@test "a real archive of a deleted binary has one text, which keeps the rules and the share of waiting" {
    need unzip
    cp "$(workload waiter.c)" 'job 1 [a]'
    spawn './job 1 [a]' 600
    wait_for_cpu "$PID" 20
    rm 'job 1 [a]'
    record_pid t "$PID" 600 --thread-time
    [ "$(unzip -Z1 t.trace.zip | grep -c '\.data\.txt$')" = 1 ]
    lacks "$(unzip -Z1 t.trace.zip)" .map
    unzip -p t.trace.zip '*.data.txt' >text
    as_perfview text | awk '{ print $1, $2 }' >weights
    fold t
    local ours
    ours=$(share t.folded '\[(blocked|runnable)\]')
    between $((${ours%.*} - 3)) "$(share weights ^blocked)" $((${ours%.*} + 4))
}
