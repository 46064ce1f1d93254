#!/usr/bin/env bats
# The containers that other suites rely on have the limits that they claim to have.

load ../helpers/common
load ../helpers/container

setup() {
    need_containers
    common_setup
}

@test "a container has its own pids, root and cgroup, and leaves nothing when deleted" {
    container_start --file "$(workload hot.c -static):/app/hot" -- /app/hot 100
    [ "$(container_exec cat /proc/1/comm)" = hot ]
    [ "$(container_pids hot)" = "$CONTAINER_PID" ]
    grep -qx "$CONTAINER_PID" "$CONTAINER_CGROUP/cgroup.procs"
    run ! container_exec test -e /usr/bin/perf
    container_delete
    is_gone "$CONTAINER_PID"
    [ ! -e "$CONTAINER_CGROUP" ]
}

@test "a container's user, capabilities, limits and mounts are those asked for" {
    container_start --uid 1000 --read-only --tmpfs /data:noexec --rlimit MEMLOCK=0 --env 'A=b c'
    run container_exec sh -c 'id -u; ulimit -l; env; grep CapEff /proc/self/status'
    [ "${lines[0]} ${lines[1]}" = "1000 0" ]
    contains "$output" "b c"
    contains "$output" 0000000000000000
    run ! container_exec touch /tmp/file
    run -126 container_exec sh -c 'cp /bin/busybox /data/true && /data/true'
}

@test "the default seccomp profile denies perf_event_open, and no profile allows it" {
    need perf
    local record=(perf record -e cpu-clock:u -o /dev/null true)
    container_run --root host -- "${record[@]}"
    run ! container_run --root host --seccomp default -- "${record[@]}"
    contains "$output" "No permission"
    run ! container_run --root host --seccomp enosys -- "${record[@]}"
    contains "$output" "Function not implemented"
}

@test "a command spawned in a container takes Ctrl-C and returns its status" {
    container_start
    container_spawn --uid 1000 sh -c 'trap "exit 7" INT; touch ready; while sleep 1; do :; done'
    wait_until test -e "$CONTAINER_OUT/ready"
    kill -INT -- "-$INNER_PID"
    wait "$PID" || status=$?
    [ "$status" = 7 ]
}
