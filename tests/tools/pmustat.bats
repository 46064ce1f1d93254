#!/usr/bin/env bats
# Counting. The whole system and hardware counters are counted in the guests of tests/kernels.

load ../helpers/common
load ../helpers/container

setup() {
    common_setup
    pmuprobe check page-faults >/dev/null || skip "this user may not open perf events"
}

# total FILE COLUMN
total() { awk -F , -v column="$2" 'NR > 1 { sum += $column } END { printf "%f\n", sum }' "$1"; }

# Starts a process that takes 3 x 5000 page faults once ./go is written to. Sets TARGET.
start_faults() {
    mkfifo go
    # shellcheck disable=SC2016 # for the inner shell
    spawn sh -c 'exec "$0" 5000 <>go >ready' "$(workload faults.c)"
    TARGET=$PID
    wait_until test -s ready
}

# start_counting COMMAND...: into ./csv
start_counting() {
    spawn "$@" >csv
    wait_until test -s csv
}

@test "the rows add up to the known faults of old threads, new threads and children" {
    start_faults
    start_counting pmustat --pid "$TARGET" --event page-faults,task-clock --interval 10
    echo >go
    wait "$PID"
    [ "$(head -n 1 csv)" = timestamp,target,socket,cpu,page-faults,task-clock ]
    between 15000 "$(total csv 5)" 15200
    [ "$(tail -n +2 csv | cut -d , -f 2 | sort -u)" = "$TARGET" ]
    between $((EPOCHSECONDS - 100)) "$(tail -n 1 csv | cut -d , -f 1)" $((EPOCHSECONDS + 1))
}

@test "task-clock is in milliseconds, and Ctrl-C keeps the last interval" {
    spawn "$(workload hot.c)" 100
    local target=$PID before
    kill -STOP "$target"
    start_counting pmustat --pid "$target" --event task-clock --interval 100000
    before=$(cpu_ms "$target")
    kill -CONT "$target"
    wait_for_cpu "$target" 500
    kill -STOP "$target"
    kill -INT "$PID"
    wait "$PID"
    local used=$(($(cpu_ms "$target") - before))
    # A hypervisor's stolen time is in task-clock alone.
    between $((used - 40)) "$(total csv 5)" $((used * 2))
}

@test "TSC really counts, at the processor's rate" {
    [ -e /sys/bus/event_source/devices/msr/events/tsc ] || skip "sysfs has no TSC"
    need_root
    need perf
    [ "$(pmuprobe check TSC)" = $'TSC\tok\tmsr/tsc/\tcount-only' ]
    spawn "$(workload hot.c)" 100
    pmustat --pid "$PID" --event TSC,task-clock --interval 100 --duration 0.5 >csv
    perf stat -x , -o perf.csv -e msr/tsc/,task-clock "$(workload hot.c)" 0.3
    between 0.9 "$(awk -F , -v ticks="$(total csv 5)" -v ms="$(total csv 6)" '
        /tsc/ { theirs = $1 } /task-clock/ { print ticks / ms / (theirs / $1) }' perf.csv)" 1.1
}

@test "each pid has a row in each interval, and a name with a comma is quoted" {
    spawn sleep 100
    local first=$PID
    spawn sleep 100
    pmustat --pid "$first,$PID" --event 'software/config=2,period=9/' --interval 100 --duration 0.3 >csv
    [ "$(head -n 1 csv)" = 'timestamp,target,socket,cpu,"software/config=2,period=9/"' ]
    between 1 "$(grep -c ",$first,,," csv)" 3
    [ "$(grep -c ",$first,,," csv)" = "$(grep -c ",$PID,,," csv)" ]
}

@test "a container's count leaves out the faults of a process outside it" {
    need_containers
    start_faults
    container_start --root host --file "$(workload faults.c):/faults"
    start_counting pmustat --container "${CONTAINER:0:12}" --event page-faults
    echo >go
    wait "$TARGET"
    container_exec /faults 10000 </dev/null
    kill -INT "$PID"
    wait "$PID"
    # runc's own start adds some.
    between 30000 "$(total csv 5)" 36000
    [ "$(tail -n +2 csv | cut -d , -f 4 | sort -u | wc -l)" = "$(getconf _NPROCESSORS_ONLN)" ]
}

@test "root with a container's default capabilities counts another user's process" {
    need_containers
    (($(</proc/sys/kernel/perf_event_paranoid) <= 2)) || skip "perf events need a capability here"
    container_start --root host --file "$(workload hot.c):/hot"
    container_spawn --uid 1000 /hot 100
    container_exec pmustat --pid "$(container_exec pidof hot)" --event task-clock --duration 0.3 >csv
    between 1 "$(total csv 5)" 5000
}

@test "what cannot be counted is refused before the header" {
    run -1 --separate-stderr pmustat --pid $$ --event task-clock,cyclse
    [ -z "$output" ]
    contains "$stderr" "did you mean 'cycles'"
    spawn true
    wait "$PID"
    run -1 pmustat --pid "$PID"
    run -2 pmustat --pid $$ --interval 0
}

@test "a full disk fails, and a closed pipe ends the count" {
    spawn sleep 100
    run -1 bash -c "pmustat --pid $PID >/dev/full"
    run -0 timeout 60 bash -c "pmustat --pid $PID --interval 10 | head -n 2"
    contains "$output" ",$PID,"
}

@test "collect start --count puts the counts in the archive" {
    need unzip
    collect start t --count page-faults -- "$(workload faults.c)" 20000 </dev/null
    unzip -p t.trace.zip t.trace/counters.csv >csv
    between 60000 "$(total csv 5)" 61000
}
