#!/usr/bin/env bats
# More targets and starved recordings, against the kernel's accounts.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034 # inner shells; the helpers read these

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/coverage

@test "--pid covers the waits of earlier children, and --no-children leaves them out" {
    spawn sh -c 'sleep 600 & wait'
    wait_until pgrep -x -P "$PID" sleep
    collect start t --pid "$PID" --off-cpu --duration 0.3
    [ "$(verdict t '[.processes[].name] | sort | join(" ")')" = 'sh sleep' ]
    collect start t --force --pid "$PID" --off-cpu --duration 0.3 --no-children
    [ "$(verdict t '[.processes[].name] | join(" ")')" = sh ]
}

@test "a large pool's brief work has its true share, sampled by cgroup" {
    own_group
    record_pool
    pool_is_fair
    lacks "$(codes)" threads
}

@test "a large pool's brief work has its true share, sampled by thread" {
    own_group
    COLLECT_WITH=("${WITHOUT_PERFMON[@]}")
    record_pool
    pool_is_fair
}

@test "2,000 threads take events for each CPU, and not for each thread" {
    own_group
    mkfifo go
    exec 7<>go
    spawn "${IN_GROUP[@]}" sh -c "exec $(workload crowd.c) 2000 <go" >progress
    wait_until grep -q ready progress
    start_recording t --pid "$PID" --event cpu-clock
    between 1 "$(find "/proc/$(stage_pid perfrec)/fd" -lname '*perf_event*' | wc -l)" \
        $((5 * $(getconf _NPROCESSORS_ONLN)))
    end_recording
}

@test "a window of a running recording is audited by itself" {
    spawn_master
    start_recording t --pid "$PID" --event cpu-clock --stacks fp
    wait_until has_samples 600
    local from before
    from=$(tail -n 1 t.trace.partial/notes.readings | cut -d ' ' -f 1)
    before=$(cpu_ms "$WORKER")
    wait_for_cpu "$WORKER" 900
    cp t.trace.partial/notes* .
    PERFPIPE_NOTES=notes perftrim --from "$from" t.trace.partial/spool >window
    tracecheck --json --notes notes window >judged
    between 0.2 "$(jq .cpu_seconds judged)" "$(($(cpu_ms "$WORKER") - before + 400))e-3"
    between 90 "$(jq .covered_percent judged)" 110
    end_recording
}

@test "starved: perf on a large pool" {
    need perf
    own_group
    record_pool --recorder perf
    contains "$(cause coverage)" 'brief work is missed'
}

@test "threads that switch all the time are covered by builtin, and perf's gap is explained" {
    need perf
    own_group
    spawn "${IN_GROUP[@]}" "$(workload pingpong.c)" 600
    wait_for_cpu "$PID" 50
    record_pid t "$PID" 400 --event cpu-clock
    is_covered
    record_pid t "$PID" 400 --event cpu-clock --force --recorder perf
    is_covered || contains "$(cause coverage)" 'context switches'
}

@test "starved: a worker that we may not sample" {
    need_root
    cp "$(workload hot.c)" worker
    exec 7<worker
    COLLECT_WITH=(setpriv --bounding-set '-perfmon,-sys_admin,-sys_ptrace,-setuid')
    spawn "${COLLECT_WITH[@]}" ./worker 600
    local own=$PID
    spawn sh -c 'setpriv --reuid 65534 /proc/self/fd/7 600 & exec "$@" sleep 600' - "${COLLECT_WITH[@]}"
    wait_until pgrep -u 65534 -P "$PID"
    wait_until grep -q sleep "/proc/$PID/comm"
    record_pid t "$own" 400 --pid "$PID" --event cpu-clock
    contains "$(codes)" skipped-processes
    contains "$(cause coverage)" "pid $(pgrep -P "$PID")"
}

@test "starved: a ring too small for one sample is not called idle" {
    need perf
    printf '#!/bin/sh\ncase "$*" in *" -p "*) set -- "$@" -m 1 ;; esac\nexec %s "$@"\n' \
        "$(perfpick)" >perf
    chmod +x perf
    spawn_master
    PERF=$PWD/perf start_recording t --pid "$PID" --event cpu-clock --stacks dwarf
    wait_for_cpu "$WORKER" 300
    end_recording
    contains "$COLLECT_SAID" 'there are no samples'
    lacks "$COLLECT_SAID" idle
}

@test "starved: a list of CPUs that omits the target's misleads perf, and not builtin" {
    need_root
    need perf
    local cpus
    cpus=$(taskset -cp $$) && cpus=${cpus##* }
    [[ $cpus == *[-,]* ]] || skip "needs two CPUs"
    echo "${cpus%%[-,]*}" >online
    spawn_master taskset -c "${cpus##*[-,]}"
    # shellcheck disable=SC2016 # for the inner shell
    COLLECT_WITH=(unshare -m sh -c 'mount --bind online /sys/devices/system/cpu/online && exec "$@"' -)
    record_pid t "$WORKER" 300 --event cpu-clock
    is_covered
    start_recording u --pid "$WORKER" --event cpu-clock --recorder perf
    wait_for_cpu "$WORKER" 300
    end_recording
    contains "$COLLECT_SAID" 'none was taken, though the target used'
}
