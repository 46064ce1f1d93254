#!/usr/bin/env bats
# JIT names from real containers, recorded from the host.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/container
load ../helpers/collect
load ../helpers/jit

setup() {
    common_setup
    need_containers
}

# start_runtime [CONTAINER_OPTION]...: runs HOT as pid 1.
start_runtime() {
    container_start --root host --env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$@" -- "${HOT[@]}"
    wait_until has_used_ms "$CONTAINER_PID" 400
}

has_free_blocks() { (($(stat -f -c %a "$1") > $2)); }
has_mute_runtimes() { [ "$(find "$CONTAINER_ROOT/tmp" -type s | wc -l)" = "$1" ]; }

# start_tiny SETUP NAME: runs the commands, then tinyjit as pid 1.
start_tiny() {
    container_start --file "$(workload tinyjit.c -static):/tinyjit" -- sh -c "$1; exec /tinyjit $2"
    wait_until grep -q '^10000000-' "/proc/$CONTAINER_PID/maps"
    wait_for_cpu "$CONTAINER_PID" 10
}

@test ".NET in a container keeps its names when that is killed and deleted mid-recording" {
    hot_dotnet
    start_runtime
    start_recording t --container "$CONTAINER"
    wait_for_cpu "$CONTAINER_PID" 1200
    container_delete
    await_recording
    was_saved
    fold t
    between 70 "$(share t.folded HotA 'Hot[AB]')" 80
    between 95 "$(verdict t .named_percent)" 100
}

@test "Java in a container, as another user, is named and left clean" {
    hot_java
    mkdir classes && cp "$(java_hot)/Hot.class" classes
    HOT[-3]=/classes
    start_runtime --uid 1000 --file "$PWD/classes:/classes"
    record_pid t "$CONTAINER_PID" 1200
    is_good t 5
    left_no_logs 1 "$CONTAINER_ROOT"
    [ ! -s "$CONTAINER_LOG" ]
}

@test "two containers whose processes are both pid 1 keep their own names" {
    start_tiny : in_first
    local first=$CONTAINER_PID
    start_tiny : in_second
    start_recording t --pid "$first,$CONTAINER_PID"
    wait_for_cpu "$first" 200
    wait_for_cpu "$CONTAINER_PID" 100
    stop_recording
    fold t --process "$first"
    between 90 "$(share t.folded in_first)" 100
    fold t --process "$CONTAINER_PID"
    between 90 "$(share t.folded in_second)" 100
}

@test "a log is switched off and removed when its folder nears full" {
    hot_dotnet JitHeavy
    start_runtime --tmpfs /tmp:size=16m
    start_recording t --pid "$CONTAINER_PID"
    wait_for_cpu "$CONTAINER_PID" 400
    local root=/proc/$CONTAINER_PID/root
    head -c 14000000 /dev/zero >"$root/tmp/filler" || true
    wait_until has_no_logs 1 "$root"
    run ! grep jit-1.dump "/proc/$CONTAINER_PID/maps"
    wait_for_cpu "$CONTAINER_PID" 1000
    # Nothing holds the removed files open.
    wait_until has_free_blocks "$root/tmp" 600
    stop_recording
    contains "$(jit_problems t)" 'nearly full'
    fold t
    none_misnamed t.folded
}

@test "a log in memory is switched off at --max-log, and stays off where it would not fit" {
    hot_dotnet
    start_runtime --tmpfs /tmp:size=256m
    local root=/proc/$CONTAINER_PID/root
    spawn jitwake --while $$ --pid "$CONTAINER_PID" --max-log 4M 2>said
    wait_until grep -q woke said
    fallocate -l 5M "$root/tmp/perf-1.map"
    wait_until grep -q 'was switched off.*in memory' said
    left_no_logs 1 "$root"
    run ! grep jit-1.dump "/proc/$CONTAINER_PID/maps"
    spawn jitwake --while $$ --pid "$CONTAINER_PID" --max-log 1M 2>said
    wait_until grep -q 'stays off.*in memory' said
    left_no_logs 1 "$root"
}

@test "near pids.max, jitwake takes one thread for its runtimes, and says so" {
    local program limit
    program=$(workload mutedotnet.c -static)
    container_start --root host --file "$program:/mute" -- sh -c '/mute & /mute & /mute & wait'
    wait_until has_mute_runtimes 3
    limit=$(jq -r '.cgroup_paths | .pids // .[""]' "${RUNC[2]}/$CONTAINER/state.json")/pids.max
    echo 20 >"$limit"
    container_spawn jitwake --while 1 2>said
    wait_until grep -q 'not answered yet' said
    [ "$(grep -c 'too few pids.*pids.max' said)" = 2 ]
    grep -qx 'Threads:.2' "/proc/$INNER_PID/status"
}

@test "a user's own log that a full disk stops gives no wrong name" {
    hot_dotnet JitHeavy
    start_runtime --tmpfs /tmp:size=64m --env DOTNET_PerfMapEnabled=1 \
        --env DOTNET_PerfMapStubGranularity=2
    start_recording t --pid "$CONTAINER_PID"
    wait_for_cpu "$CONTAINER_PID" 600
    run ! cp /dev/zero "/proc/$CONTAINER_PID/root/tmp/filler"
    wait_for_cpu "$CONTAINER_PID" 1500
    stop_recording
    fold t
    none_misnamed t.folded
}

@test "the stale map of an earlier process with that pid is never used" {
    start_tiny 'echo 10000000 10 stale >/tmp/perf-1.map; touch -d 2001-01-01 /tmp/perf-1.map' -
    record_pid t "$CONTAINER_PID" 100
    fold t
    run ! grep ';stale[; ]' t.folded
    contains "$(jit_problems t)" 'no perf map or jitdump'
}

@test "a map that is a link out of the container leaks no host file" {
    echo '10000000 10 host_secret' >secret
    start_tiny "ln -s $PWD/secret /tmp/perf-1.map; ln -s ../../../../secret /tmp/jit-1.dump" -
    touch secret
    record_pid t "$CONTAINER_PID" 100
    unzip -q t.trace.zip
    run ! grep -r host_secret t.trace
}

@test "a map that is a link inside the container is followed there" {
    start_tiny 'ln -s /elsewhere /tmp/perf-1.map' linked
    record_pid t "$CONTAINER_PID" 100
    fold t
    between 90 "$(share t.folded linked)" 100
}

@test "a FIFO and a huge sparse map hang nothing" {
    start_tiny 'mkfifo /tmp/jit-1.dump; truncate -s 1000G /tmp/perf-1.map' after_hole
    WAIT_LIMIT=20 record_pid t "$CONTAINER_PID" 100
    fold t
    between 90 "$(share t.folded after_hole)" 100
}
