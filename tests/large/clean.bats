#!/usr/bin/env bats
# Recordings that miss nothing must not be told that they do, however short and however the target
# runs. The kernel's side is sampled, so these need root.

load ../helpers/common
load ../helpers/collect
load ../helpers/groups

setup() {
    common_setup
    own_group
}

is_not_blamed() {
    echo "# $*: $(grep -o '[0-9]* samples\?,\|[0-9.]*% covered' said | xargs)" >&3
    ! grep -E 'stand for only|none was taken|under-counted' said || fail "$*"
}

# attach_to WORKLOAD ARG...
attach_to() {
    local duration
    spawn "${IN_GROUP[@]}" "$(workload "$1")" "${@:2}"
    for duration in 20ms 100ms 500ms 2s; do
        collect start t --force --pid "$PID" --duration "$duration" 2>said || true
        is_not_blamed "$1" "$duration"
    done
}

@test "a busy loop" { attach_to hot.c 600; }
@test "a sleeper" { attach_to naps.c; }
@test "threads that only wake each other" { attach_to pingpong.c 600; }
@test "threads that are briefer than a period" { attach_to relay.c 300; }

@test "launched commands" {
    local command
    # shellcheck disable=SC2016 # for the inner shell
    for command in true 'seq 300000 | sort >/dev/null' 'for i in $(seq 30); do env true; done' \
        'for i in $(seq 500); do env true; done' 'dd if=/dev/zero of=/dev/null bs=200M count=3'; do
        "${IN_GROUP[@]}" collect start t --force -- sh -c "$command" 2>said || true
        is_not_blamed "$command"
    done
}
