#!/usr/bin/env bats
# Targets by name and lists of containers, with the other recorders.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034 # inner shells; the helpers read these

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/names

@test "a restarted process is picked up by builtin without PERFMON" {
    ENTER+=("${WITHOUT_PERFMON[@]}")
    COLLECT_WITH+=("${WITHOUT_PERFMON[@]}")
    is_picked_up --event cpu-clock
    lacks "$COLLECT_SAID" 'unknown cause'
}

@test "a restarted process is picked up by perf" {
    need perf
    is_picked_up --recorder perf --event cpu-clock
}

@test "a restarted process is picked up by ptrace" {
    is_picked_up --recorder ptrace
}

@test "a later process's waits are recorded, and its events counted" {
    pretend python3 job.py
    local first=$INNER
    start_recording t --process job.py --off-cpu --count task-clock
    pretend python3 job.py
    wait_until counts_pid "$INNER"
    stop_inside
    [ "$(pids_sampled)" = "$first $INNER" ]
}

@test "a list of containers is recorded, and no other" {
    need perf
    local name id recorder
    for name in other web api; do
        id=$(new_id)
        make_container "docker-$id.scope" ./worker 600
        docker_names "$id" "$name"
    done
    for recorder in builtin perf ptrace; do
        start_recording t --force --container web,api --recorder "$recorder"
        wait_for_cpu "$SERVICE" 200
        stop_inside
        fold t --group container
        [ "$(cut -d ' ' -f 1 t.folded | sort -u | xargs)" = 'api web' ] || fail "$recorder: $(<t.folded)"
        between 70 "$(verdict t .covered_percent)" 130
    done
}
