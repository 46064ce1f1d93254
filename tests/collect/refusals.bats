#!/usr/bin/env bats
# Each refusal comes from its real condition, in a runc container. The statuses that need a sysctl
# or a PMU are in tests/kernels.

load ../helpers/common
load ../helpers/collect
load ../helpers/container

setup() {
    common_setup
    need_containers
    (($(</proc/sys/kernel/perf_event_paranoid) == 2)) || skip "perf_event_paranoid is not 2"
}

# inside [OPTION]... -- COMMAND...
inside() { container_run --root host "$@"; }

status_is() { [ "$(cut -f 2 <<<"$output")" = "$1" ] || fail "not $1: $output"; }

# problem CODE FIELD: of the doctor's report in $output.
problem() { jq -r --arg code "$1" ".problems[] | select(.code == \$code).$2" <<<"$output"; }

@test "seccomp is named, whether it answers EPERM or ENOSYS, and even with CAP_PERFMON" {
    local answer
    for answer in eperm enosys; do
        run -1 inside --seccomp "$answer" -- pmuprobe check cpu-clock
        status_is seccomp
        contains "$output" "--cap-add PERFMON"
    done
    run -1 inside --seccomp eperm --cap-add PERFMON -- pmuprobe check cycles
    status_is seccomp
    lacks "$output" "--cap-add"
    contains "$output" "seccomp=unconfined"
}

@test "a filter that kills is survived and named" {
    run -1 "$(workload forbid.c)" fatal pmuprobe check cpu-clock
    status_is seccomp
}

@test "dropped capabilities are paranoid, not seccomp, and the capability offered is enough" {
    run -1 inside --cap-drop ALL -- pmuprobe check context-switches
    status_is paranoid
    contains "$output" "--cap-add PERFMON"
    run -0 inside --cap-drop ALL --cap-add PERFMON -- pmuprobe check context-switches
}

@test "without the kernel's side, pick gives an encoding that stock perf records there" {
    need perf
    run -0 --separate-stderr inside --cap-drop ALL -- pmuprobe pick cpu-clock
    [ "$output" = cpu-clock:u ]
    inside --cap-drop ALL -- perf record -q -N -e "$output" true
}

@test "in a user namespace, full capabilities are said not to count" {
    unshare -Ur true || skip "no user namespaces"
    run -1 unshare -Ur pmuprobe check context-switches
    status_is paranoid
    contains "$output" "user namespace"
}

@test "a spent mlock allowance is memlock, though the open succeeds" {
    container_start --root host --uid $((40000 + RANDOM % 20000)) --rlimit MEMLOCK=0 \
        --file "$(workload hog.c):/hog" -- /hog rings
    wait_until grep -q held "$CONTAINER_LOG"
    run -1 container_exec pmuprobe check cpu-clock
    status_is memlock
    contains "$output" "--ulimit memlock"
}

@test "doctor gives a docker flag in a container, and a securityContext in a pod" {
    run -0 inside --seccomp default --read-only -- collect doctor --json
    [ "$(jq -r .recorder <<<"$output")" = ptrace ]
    contains "$(problem seccomp fix)" "docker run --cap-add PERFMON"
    run -0 inside --seccomp default --uid 1000 --env KUBERNETES_SERVICE_HOST=127.0.0.1 -- \
        collect doctor --json
    contains "$(problem seccomp fix)" "securityContext: {runAsUser: 0, capabilities: {add: [PERFMON]}}"
    lacks "$output" docker
}

@test "the capabilities that doctor asks for close those gaps" {
    local asked open='[.checks[] | select(.status != "ok").name] - ["counters"]'
    run -0 inside -- collect doctor --json
    jq -e "$open"' | contains(["kernel-time", "whole-cpus", "bpf"])' <<<"$output"
    asked=$(jq -r '.problems[].fix' <<<"$output" | grep -oP -- '--cap-add \K\w+' | paste -sd ,)
    lacks "$asked" SYS_ADMIN
    run -0 inside --cap-add "$asked" -- collect doctor --json
    jq -e "$open"' | any(.[]; IN("kernel-time", "whole-cpus", "bpf")) | not' <<<"$output"
}

@test "doctor fits one screen under busybox ash, and leaves no file" {
    container_start --root host --seccomp default --env HOME=/out
    files() { find "$CONTAINER_ROOT/tmp" "$CONTAINER_OUT"; }
    local before
    before=$(files)
    run -0 container_exec busybox ash "$ROOT/bin/collect" doctor --pid 1
    ((${#lines[@]} <= 24))
    contains "$output" "would use the ptrace recorder"
    [ "$(files)" = "$before" ]
}

# Records a second of the container's first process. The messages are in ./said.
record_inside() {
    container_exec collect start t --duration 1 --pid 1 "$@" 2>said || fail "$(<said)"
    cp "$CONTAINER_OUT/t.trace.zip" .
}

# falls_to RECORDER WHY CONTAINER_OPTION...
falls_to() {
    container_start --root host --file "$(workload hot.c):/hot" "${@:3}" -- /hot 1000
    [ "$(container_exec collect doctor --json --pid 1 | jq -r .recorder)" = "$1" ]
    record_inside
    [ "$(verdict t .recorder)" = "$1" ]
    [ "$(grep -c "^collect: using .*$2" said)" = 1 ] || fail "$(<said)"
}

@test "with no working perf, auto takes the builtin recorder and says why" {
    falls_to builtin "/no/perf" --env PERF=/no/perf --cap-add PERFMON
}

@test "a perf that is slow to load is waited for only when it was asked for" {
    need perf
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/sh\n[ "$1" != --version ] || sleep 4\nexec %s "$@"\n' "$(perfpick)" >perf
    chmod +x perf
    local asked
    for asked in auto:builtin perf:perf; do
        PERF=$PWD/perf collect start t --force --recorder "${asked%:*}" -- "$(workload hot.c)" 0.2
        [ "$(verdict t .recorder)" = "${asked#*:}" ]
    done
}

@test "under seccomp, auto takes ptrace and says why and what is lost" {
    falls_to ptrace "approximate.*seccomp" --seccomp default
    contains "$(verdict t '.problems[] | select(.code == "seccomp").fix')" PERFMON
}

@test "with no capability and no locked memory, both recorders take whole user-space stacks" {
    local recorder
    container_start --root host --uid $((40000 + RANDOM % 20000)) --rlimit MEMLOCK=0 \
        --file "$(workload hot.c):/hot" -- /hot 1000
    for recorder in perf builtin; do
        record_inside --force --recorder "$recorder"
        contains "$(<said)" "user space only"
        fold t
        between 90 "$(share t.folded ';main;outer;hot_[ab]')" 100
    done
}

@test "a recorder or an event that was asked for is never swapped for another" {
    container_start --root host --seccomp default --file "$(workload hot.c):/hot" -- /hot 1000
    local options
    for options in --recorder=perf --recorder=builtin --event=page-faults; do
        run -1 container_exec collect start t --pid 1 "$options"
        contains "$output" "seccomp"
        contains "$output" "fix: "
    done
    PERF=/no/perf run -1 collect start t --recorder perf -- true
    contains "$output" "--recorder builtin"
    run -1 collect start t --event cyclse -- true
    contains "$output" "did you mean 'cycles'"
}

@test "where even ptrace is denied, start and doctor exit 1 with both causes" {
    spawn "$(workload hot.c)" 100
    run -1 "$(workload forbid.c)" both collect start t --pid "$PID"
    contains "$output" "seccomp filter blocks perf_event_open"
    contains "$output" "cannot record with ptrace"
    contains "$output" "fix: "
    [ ! -e t.trace.zip ]
    run -1 "$(workload forbid.c)" both collect doctor --json
    jq -e '.recorder == null and (.problems | length) >= 2' <<<"$output"
}
