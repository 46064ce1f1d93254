#!/usr/bin/env bats
# .NET events: dotnetrec, dotnetfmt, --dotnet-events and `collect livetrace`.

load ../helpers/common
load ../helpers/collect
load ../helpers/runtimes
load ../helpers/container

setup() {
    common_setup
    need_dotnet
    need jq unzip
    EVENTS_DLL=$(dotnet_workload Events)
}

teardown() {
    common_teardown
    containers_teardown
}

# start_workload [spin]: it waits for the file "go". Sets APP.
start_workload() {
    TMPDIR=$PWD spawn "$DOTNET" "$EVENTS_DLL" go "$@" >app.out
    APP=$PID
    wait_until grep -q started app.out
}

let_it_work() { touch go && wait_until grep -q '^done' app.out; }

# start_tracer OUTPUT COMMAND...: returns once it is tracing. Sets TRACER.
start_tracer() {
    spawn "${@:2}" >"$1" 2>"$1.err"
    TRACER=$PID
    wait_until grep -q 'tracing the .NET events' "$1.err" || fail "$(<"$1.err")"
}

# has_counts SUMMARY
has_counts() {
    contains "$1" 'GC collections  20 (gen0 0, gen1 0, gen2 20; 20 induced'
    contains "$1" 'GC pauses       20, '
    contains "$1" $'exceptions      50\n'
    contains "$1" '30  System.InvalidOperationException: no stock'
    contains "$1" '20  System.FormatException: bad size'
}

shows_exceptions() { dotnetfmt "$1" 2>/dev/null | grep -q 'exceptions *50$'; }

@test "a running process shows its 20 collections and 50 exceptions in the archive" {
    start_workload spin
    start_recording t --pid "$APP" --dotnet-events default
    let_it_work
    wait_for_cpu "$APP" 100
    stop_recording
    left_nothing
    unzip -q t.trace.zip
    run -0 --separate-stderr collect view t.trace.zip
    has_counts "$output"
    contains "$output" ".NET events of process $APP:"
    [ -z "$stderr" ]
    run -0 dotnetfmt --format events "t.trace/dotnet-$APP.nettrace"
    contains "$output" /MethodLoadVerbose
}

@test "a launched command shows them too, though it does its work at once" {
    collect start t --dotnet-events gc-collect -- "$DOTNET" "$EVENTS_DLL"
    has_counts "$(collect view t.trace.zip)"
    lacks "$(collect view t.trace.zip --format folded)" 'GC collections'
}

@test "a launched command that is killed leaves a whole nettrace" {
    touch go
    start_recording t --dotnet-events default -- "$DOTNET" "$EVENTS_DLL" go spin >app.out
    wait_until grep -q '^done' app.out
    local file=(t.trace.partial/extras/dotnet-*.nettrace) pid
    wait_until shows_exceptions "${file[0]}"
    pid=${file[0]##*-}
    kill -KILL "${pid%.nettrace}"
    await_recording
    was_saved
    run -0 --separate-stderr collect view t.trace.zip
    has_counts "$output"
    [ -z "$stderr" ]
}

@test "a target that dies midway leaves a readable nettrace" {
    start_workload spin
    start_tracer t.nettrace dotnetrec --pid "$APP"
    let_it_work
    wait_until shows_exceptions t.nettrace
    kill -KILL "$APP"
    wait "$TRACER"
    # The end of a block, and then the tag that ends the file.
    [ "$(tail -c 2 t.nettrace | od -An -tu1 | xargs)" = '6 1' ]
    run -0 --separate-stderr collect view t.nettrace
    has_counts "$output"
    [ -z "$stderr" ]
}

@test "Ctrl-C and --duration each end the session, and the process runs on" {
    start_workload
    dotnetrec --pid "$APP" --events threading --duration 0.1 >first.nettrace
    [ "$(head -c 8 first.nettrace)" = Nettrace ]
    start_tracer summary sh -c "trap : INT; dotnetrec --pid $APP --events gc-collect | dotnetfmt"
    kill -INT -- "-$TRACER"
    wait "$TRACER"
    contains "$(<summary)" 'GC collections  0'
    let_it_work
}

@test "each set, and a provider by name, gives its own events" {
    start_workload
    local set tracers=()
    for set in gc-collect gc gc-heap threading Shop-Orders:0xffffffffffffffff:5 \
        Microsoft-Windows-DotNETRuntime:8000:Error; do
        start_tracer "${set%%:*}" dotnetrec --pid "$APP" --events "$set"
        tracers+=("$TRACER")
    done
    let_it_work
    wait "${tracers[@]}"
    for set in gc-collect gc gc-heap; do has_counts "$(dotnetfmt "$set")"; done
    run -0 dotnetfmt --format events gc-collect
    lacks "$output" /MethodLoad
    lacks "$output" /GCBulk
    contains "$(dotnetfmt --format events gc)" /MethodLoadVerbose
    contains "$(dotnetfmt --format events gc-heap)" /GCBulk
    lacks "$(dotnetfmt --format events threading)" /GCStart
    [ "$(dotnetfmt --format events Shop-Orders | cut -d' ' -f3)" = Shop-Orders/Placed ]
    run -0 dotnetfmt Microsoft-Windows-DotNETRuntime
    contains "$output" $'GC collections  0\n  exceptions      50'
}

@test "a process with diagnostics off gets a message that says so" {
    DOTNET_EnableDiagnostics=0 start_workload
    local command
    for command in dotnetrec 'collect livetrace' 'collect start t --dotnet-events default'; do
        # shellcheck disable=SC2086 # several words
        run -1 --separate-stderr $command --pid "$APP"
        contains "$stderr" 'diagnostics are switched off'
        contains "$stderr" 'fix: start it without DOTNET_EnableDiagnostics=0'
        [ -z "$output" ]
    done
    [ ! -e t.trace.zip ]
}

@test "a process that is not .NET, or that is stopped, is refused" {
    spawn sleep 600
    run -1 dotnetrec --pid "$PID"
    contains "$output" 'it is not a .NET process'
    start_workload
    kill -STOP "$APP"
    run -1 dotnetrec --pid "$APP"
    contains "$output" 'did not answer'
}

@test "a mistyped set is misuse, before anything is recorded" {
    local set
    for set in gc-colect 'default,' Provider:xyz:4 Provider:1:6 :1:4; do
        run -2 dotnetrec --pid $$ --events "$set"
        run -2 collect start t --pid $$ --dotnet-events "$set"
        contains "$output" 'collect start --help'
    done
    contains "$(dotnetrec --pid $$ --events all 2>&1)" 'gc-collect, gc, gc-heap, threading'
}

@test "livetrace prints the program's own EventSources while it runs" {
    start_workload spin
    start_tracer live collect livetrace --pid "$APP"
    let_it_work
    wait_until grep -q Packed live
    kill -INT -- "-$TRACER"
    wait "$TRACER"
    grep -qE "^[0-9:]{8}\.[0-9]{6} $APP/$APP " live
    diff - <(cut -d' ' -f3- live) <<'END'
Shop-Orders/Placed item="thé 🍵\n?[31m" count=3 price=2.5 paid=true change=-7 id=00112233-4455-6677-8899-aabbccddeeff
Warehouse/Counted shelves=12
Shop.Loose/Packed Fragile=true Boxes=4 Size={Wide=1.5}
END
}

@test "livetrace takes other events, and ends when its reader does" {
    start_workload spin
    start_tracer live sh -c "collect livetrace -PID $APP --events gc-collect | grep -m1 GCStart"
    let_it_work
    wait_until is_gone "$TRACER"
    contains "$(<live)" 'GCStart Count=1 Depth=2 Reason=1'
}

@test "a process that starts later in a container, under another uid, is traced from outside" {
    need_containers
    container_start --root host --uid 1000 --env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \
        --mount "$DOTNET_ROOT:/dotnet:ro" --mount "${EVENTS_DLL%/*}:/app:ro" -- \
        sh -c 'until [ -e begin ]; do sleep 0.05; done; exec /dotnet/dotnet /app/Events.dll go'
    start_recording t --cgroup "$CONTAINER_CGROUP" --dotnet-events gc-collect
    touch "$CONTAINER_OUT/begin"
    wait_until grep -q 'tracing the .NET events' "$COLLECT_LOG"
    touch "$CONTAINER_OUT/go"
    wait_until is_gone "$CONTAINER_PID"
    kill -INT -- "-$COLLECT_PID" || true
    await_recording
    was_saved
    run -0 collect view t.trace.zip
    has_counts "$output"
    contains "$output" ".NET events of process $CONTAINER_PID:"
}

@test "a recording in which no .NET process ran says so in its verdict" {
    collect start t --dotnet-events default -- "$(workload hot.c)" 0.3
    contains "$(verdict t '.problems[] | select(.code == "dotnet-events").cause')" 'no .NET events'
}

@test "dotnetrec ends with a killed driver, and finish keeps its events" {
    start_workload spin
    start_recording t --pid "$APP" --dotnet-events gc-collect
    let_it_work
    wait_for_cpu "$APP" 100
    kill -KILL "$COLLECT_PID"
    wait_until has_no_members "$COLLECT_PID"
    collect finish t
    has_counts "$(collect view t.trace.zip)"
}

@test "a nettrace that is cut anywhere yields its whole blocks, and can be mended" {
    unzip -p "$ROOT/tests/fixtures/format-1.trace.zip" '*.nettrace' >whole
    local size keep
    size=$(stat -c %s whole)
    for keep in 200 $((size / 3)) $((size / 2 + 1)) $((size - 1)); do
        head -c "$keep" whole >part
        run -0 --separate-stderr dotnetfmt part
        contains "$stderr" 'cut short'
        [ "$(dotnetfmt --format nettrace part | dotnetfmt 2>&1)" = "$output" ]
    done
    has_counts "$output"
    dotnetfmt --format nettrace part | cmp - whole
    run -1 dotnetfmt "$ROOT/Makefile"
    contains "$output" 'it is not a nettrace'
}
