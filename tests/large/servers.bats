#!/usr/bin/env bats
# Real servers and a build, attached by the master's pid, with every recorder.

load ../helpers/common
load ../helpers/collect
load ../helpers/groups
load ../helpers/servers

teardown() {
    common_teardown
    groups_teardown
    [ -z "${POSTGRES_DATA-}" ] || rm -rf "$POSTGRES_DATA"
}

setup() {
    common_setup
    own_group
    SERVE_WITH=("${IN_GROUP[@]}")
}

# The cgroup's counter is the outside evidence: with --pid the audit reads only /proc.
each_recorder_covers() {
    need perf
    local recorder before least most covered cause
    for recorder in builtin perf ptrace; do
        most=$(group_ms)
        start_recording t --force --pid "$MASTER" --recorder "$recorder"
        before=$(group_ms)
        wait_for_group 4000
        least=$(($(group_ms) - before))
        stop_recording
        most=$(($(group_ms) - most))
        covered=$(verdict t .covered_percent)
        cause=$(verdict t '.problems[] | select(.code == "coverage") | .cause')
        echo "# $recorder: $covered% of $(verdict t .cpu_seconds) s $cause" >&3
        between "$((least * 97 / 100))e-3" "$(verdict t .cpu_seconds)" "${most}e-3"
        if [ "$recorder" = builtin ] || [ -z "$cause" ]; then
            between 95 "$covered" 105
        else
            lacks "${cause%%; *}" 'unknown cause'
        fi
    done
}

@test "nginx under load is covered" {
    start_nginx
    each_recorder_covers
}

@test "postgres under pgbench is covered" {
    start_postgres
    each_recorder_covers
}

@test "make -j is covered" {
    start_make
    each_recorder_covers
}
