#!/usr/bin/env bats
# collect start --memory, on the objects of runtimes: in containers, for long, and on real software.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/collect
load ../helpers/calltree
load ../helpers/container
load ../helpers/dotnet
load ../helpers/jvm
load ../helpers/limits
load ../helpers/memory
load ../helpers/objects

teardown() {
    containers_teardown
    limits_teardown
}

# start_pod [CONTAINER_OPTION]... -- COMMAND...: a container that denies perf events, with no root.
start_pod() {
    need_containers
    container_start --root host --seccomp default --uid 1000 \
        --env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$@"
    wait_until has_said_ready "$CONTAINER_LOG" "$CONTAINER_PID"
}

let_the_pod_allocate() {
    touch "$CONTAINER_OUT/go"
    wait_until grep -q '^done' "$CONTAINER_LOG"
}

record_inside() {
    COLLECT_LOG=$PWD/m.err
    container_spawn collect start m --memory --pid 1 2>"$COLLECT_LOG"
    COLLECT_PID=$PID
    wait_until is_recording
    let_the_pod_allocate
    kill -INT -- "-$INNER_PID"
    await_recording
    was_saved
    cp "$CONTAINER_OUT/m.trace.zip" .
    [ "$(verdict m '[.problems[].code | select(startswith("memory"))] | @csv')" = '"memory-no-faults"' ]
    [ "$(verdict m .memory.grown_bytes)" = null ]
}

@test "inside a default container a JVM has its split" {
    java_command Allocate
    start_pod -- "${JAVA[@]}" "$ROUNDS"
    record_inside
    has_java_split "$CONTAINER_LOG"
}

@test "inside a default container .NET has its split" {
    on_dotnet sdk Allocate.cs "$ROUNDS"
    start_pod -- "${HOT[@]}"
    record_inside
    has_dotnet_split "$CONTAINER_LOG"
}

@test "a container's JVM is recorded from the host, with --keep and inside a budget" {
    java_command Allocate
    start_pod -- "${JAVA[@]}" "$ROUNDS"
    start_recording m --memory --container "$CONTAINER" --keep 5m --max-memory 80M
    let_the_pod_allocate
    stop_recording INT
    has_java_split "$CONTAINER_LOG"
    lacks "$(verdict m '.problems[].code')" budget
}

@test "a default container whose runtime is closed gives status 1, with the cause and the fix" {
    on_dotnet sdk Allocate.cs "$ROUNDS"
    start_pod --env DOTNET_EnableDiagnostics=0 -- "${HOT[@]}"
    run -1 container_exec collect start m --memory --pid 1 --duration 1
    contains "$output" 'its diagnostics are switched off'
    contains "$output" 'fix: start it without DOTNET_EnableDiagnostics=0'
}

# is_refused CAUSE: the JVM at $PID goes on with no flight recorder.
is_refused() {
    record_objects
    contains "$(memory_runtime_cause)" "$1"
    ! grep -qs JFR "/proc/$PID"/task/*/comm
}

@test "a JVM with little metaspace gets no flight recorder" {
    ROUNDS=50 spawn_allocating_jvm -XX:MaxMetaspaceSize=8m
    is_refused 'free metaspace'
}

@test "a JVM near its memory limit gets no flight recorder" {
    java_command Allocate -Xmx40m
    limit_memory 110
    spawn_inside "${JAVA[@]}" 50 >said
    wait_until grep -q ready said
    COLLECT_WITH=()
    is_refused 'its flight recorder needs room for 96 MB'
    is_unharmed
}

@test "a JVM with a small /tmp gets no flight recorder" {
    java_command Allocate
    start_pod --tmpfs /tmp:size=8m -- "${JAVA[@]}" 50
    run -1 container_exec collect start m --memory --pid 1 --duration 1
    contains "$output" "needs a writable '/tmp'"
    run ! grep -qs JFR "/proc/$CONTAINER_PID"/task/*/comm
}

@test "a JVM that ends while it is recorded has its split, and leaves no file" {
    spawn_allocating_jvm
    touch stop
    start_recording m --memory --pid "$PID"
    touch go
    await_recording
    was_saved
    has_java_split
    left_no_flight_files "$PID"
}

@test "a recording that outlasts its first flight recording misses nothing" {
    ROUNDS=16000 spawn_allocating_jvm
    WAIT_LIMIT=200 record_objects
    has_java_split
    near "$(weight m.folded)" "$(awk '/^done/ { print $2 }' said)" 2
    has_no_flight_recording "$PID"
    left_no_flight_files "$PID"
}

@test "after kill -9 the flight recording ends by itself, and the next one removes its file" {
    spawn_allocating_jvm
    start_recording m --memory --pid "$PID"
    kill -KILL -- "-$COLLECT_PID"
    run ! has_no_flight_recording "$PID"
    is_written() { [ -n "$(find /tmp/perfpipe-"$PID"-* -size +0 ! -newermt '3 seconds ago')" ]; }
    WAIT_LIMIT=120 wait_until is_written
    has_no_flight_recording "$PID"
    rm -r m.trace.partial
    record_objects
    left_no_flight_files "$PID"
    [ "$(wc -l <said)" = 2 ]
}

@test "a launched .NET has its split, and none of the calls that it made before it was found" {
    on_dotnet sdk Allocate.cs "$ROUNDS" 0
    start_recording m --memory -- "${HOT[@]}" >said
    has_session() { (($(cat /proc/"$(pgrep -s "$COLLECT_PID" -x dotnet)"/task/*/comm | grep -c EventPipe) > 1)); }
    wait_until has_session
    touch stop
    let_it_allocate
    await_recording
    was_saved
    has_dotnet_split
    [ "$(verdict m .memory.held_bytes)" = null ]
}

@test "a .NET that does nothing but allocate is sampled in slices, with the right shares" {
    on_dotnet sdk Allocate.cs 10000 0 0
    start_waiting "${HOT[@]}"
    record_objects --max-slowdown 2
    contains "$(verdict m '.problems[] | select(.code == "memory-slices").cause')" 'trust its shares'
    fold m
    between 67 "$(share m.folded makeArrays)" 83
    between 1 "$(weight m.folded)" $(($(awk '/^done/ { print $2 }' said) / 2))
}

@test "--no-wake leaves a JVM alone, and gives its native calls" {
    need_root
    ROUNDS=300 spawn_allocating_jvm
    record_objects --no-wake
    [ ! -e "/tmp/.java_pid$PID" ]
    fold m --event allocated
    [ "$(weight m.folded 'Allocate.Order ')" = 0 ]
}

# callers_in FOLDED_FILE: those that are javac's own, each once.
callers_in() { sed 's/;[^;]*$//' "$1" | tr ';' '\n' | grep -F ' com.sun.tools.' | LC_ALL=C sort -u; }

@test "javac's allocations have whole stacks, and the names of its CPU profile" {
    spawn_javac 120
    record_pid m "$PID" 3000 --memory
    record_pid t "$PID" 4000 --rate 4000
    fold m
    fold t
    callers_in m.folded >ours
    callers_in t.folded >theirs
    LC_ALL=C comm -12 ours theirs >both
    echo "$(wc -l <both) of $(wc -l <ours) callers are in the CPU profile too"
    between $(($(wc -l <ours) / 2)) "$(wc -l <both)" 100000
    grep -qE 'Lambda[^/ ]*/0x[0-9a-f]+[.]' both
    between 90 "$(share m.folded '^java;void Compile.main.*JavaCompiler.compile')" 100
    between 1 "$(share m.folded ';com.sun.tools.javac.util.List [0-9]+$')" 50
}
