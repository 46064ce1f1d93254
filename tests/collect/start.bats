#!/usr/bin/env bats
# collect start: its options, where the archive goes, and launched commands.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob

@test "--duration stops by itself, and the name defaults to the host and the time" {
    spawn_hot
    run -0 collect start --pid "$HOT" --duration 0.5
    local archive
    archive=$(echo *.trace.zip)
    [[ $archive =~ ^.+-[0-9]{8}-[0-9]+\.trace\.zip$ ]]
    contains "$output" "saved $archive"
    [ "$(stat -c %a "$archive")" = 600 ]
}

@test "--rate and --event are what is recorded" {
    spawn_hot
    local recorder before
    for recorder in perf builtin; do
        before=$(cpu_ms "$HOT")
        record_pid "$recorder" "$HOT" 1000 --rate 200 --event task-clock --recorder "$recorder"
        between 150 "$(verdict "$recorder" .samples)" $((($(cpu_ms "$HOT") - before) * 3 / 10))
        contains "$(verdict "$recorder" .event)" task-clock
    done
}

@test "several pids are recorded together" {
    cp "$(workload hot.c)" other
    spawn_hot
    spawn ./other 600
    wait_for_cpu "$PID" 20
    record_pid t "$HOT" 300 --pid="$PID"
    fold t
    between 20 "$(share t.folded '^other;.*hot_')" 80
}

@test "pids as pidof prints them, short options and units are taken" {
    local first
    spawn "$(workload hot.c)" 600
    first=$PID
    spawn "$(workload hot.c)" 600
    run -0 collect start -p "$PID $first" -d 500ms -o short.trace.zip
    contains "$output" 'for 500ms;'
    fold short --group process
    contains "$(<short.folded)" "$first"
    contains "$(<short.folded)" "$PID"
    # Two words, as an unquoted $(pidof NAME) gives.
    run -0 collect start bare --pid "$PID" "$first" -d 0.01m
    contains "$output" "recording pid $first,$PID "
}

@test "with stdout closed, or stdin, it records all the same" {
    spawn "$(workload hot.c)" 600
    spawn sh -c 'exec "$@" <&- >&-' sh collect start t --pid "$PID" 2>err
    wait_until grep -q '^recording' err
    wait_for_cpu "${SPAWNED[0]}" 400
    kill -INT "$PID"
    wait "$PID"
    is_good t 12
}

@test "spaces, quotes and non-ASCII letters work in names and paths" {
    mkdir "dépôt à l'heure" "bin é"
    cp "$(workload hot.c)" "bin é/mon prog"
    cd "dépôt à l'heure"
    run -0 collect start 'my trâce *' -- "../bin é/mon prog" 0.5
    tracezip unpack 'my trâce *.trace.zip' unpacked
    [ -n "$(find unpacked -name perf.data)" ]
    fold 'my trâce *'
    between 80 "$(share 'my trâce *.folded' '^mon prog;.*hot_[ab]')" 100
    [ -z "$(find . -name '*.partial')" ]
}

@test "an archive that exists is refused before recording, and --force replaces it" {
    spawn_hot
    echo precious >t.trace.zip
    run -1 collect start t --pid "$HOT"
    contains "$output" --force
    lacks "$output" recording
    [ "$(<t.trace.zip)" = precious ]
    record_pid t "$HOT" 200 --force
    unzip -tq t.trace.zip
}

@test "--output names the file, and NAME the folder inside it" {
    spawn_hot
    mkdir elsewhere
    record_pid inner "$HOT" 200 --output elsewhere/out.zip
    contains "$(unzip -Z1 elsewhere/out.zip)" inner.trace/perf.data
    [ "$(ls elsewhere)" = out.zip ]
}

@test "--output - writes the archive, and nothing else, to a pipe" {
    spawn_hot
    TMPDIR=$PWD collect start t --pid "$HOT" --duration 0.5 --output - 2>said | cat >piped.trace.zip
    grep -q '^saved' said
    fold piped
    between 90 "$(share piped.folded 'hot_[ab]')" 100
    [ -z "$(find . -name 't.trace*')" ]
}

@test "SIGINT stops a recording that a script started in the background" {
    spawn_hot
    sh -c 'collect start t --pid "$1" 2>said &
        until grep -q ^recording said; do kill -0 $! || exit; sleep 0.02; done
        "$2" 0.3
        kill -INT $! && wait $!' sh "$HOT" "$(workload hot.c)"
    grep -q '^saved' said
}

@test "under nohup a hangup does not end the recording" {
    spawn_hot
    COLLECT_WITH=(nohup)
    start_recording t --pid "$HOT" --recorder builtin
    kill -HUP -- "-$COLLECT_PID"
    wait_for_cpu "$HOT" 1000
    stop_recording
    between 800 "$(verdict t .samples)" 100000
}

@test "a reader of its messages that goes away does not cost the archive" {
    spawn_hot
    collect start t --pid "$HOT" --duration 0.5 2>&1 | head -n 1
    [ "${PIPESTATUS[0]}" = 0 ]
    unzip -tq t.trace.zip
}

@test "a terminal shows a live line, and then the top functions" {
    need script
    spawn_hot
    TERM=xterm script -qec "collect start t --pid $HOT --duration 2.5" screen </dev/null >/dev/null
    grep -Eq '0:0[12]  [0-9]+ samples  [0-9.]+ MB  0 lost' screen
    sed -n '/saved t.trace.zip/,$p' screen | grep -q hot_a
}

@test "a launched command keeps its streams and environment, and its status is only reported" {
    NAME=mine VERSION=7 run -0 --separate-stderr collect start t -- sh -c \
        'cat; echo "$NAME $VERSION $(umask) ${PERFPIPE_NOTES-unset}"; "$0" 0.3; exit 7' \
        "$(workload hot.c)" <<<typed
    [ "$output" = "typed"$'\n'"mine 7 $(umask) unset" ]
    contains "$stderr" 'status 7'
    fold t
    between 60 "$(share t.folded '^hot;.*hot_[ab]')" 100
}

@test "a launched command keeps its signal dispositions, ignored or not" {
    local report=(sh -c 'grep -E "^Sig(Ign|Blk)" /proc/self/status; echo "$VERSION"; "$0" 0.1' "$(workload hot.c)")
    local signals
    export VERSION=7
    for signals in --default-signal --ignore-signal=INT,QUIT --ignore-signal=HUP,PIPE; do
        run -0 --separate-stderr env "$signals" collect start t --force -- "${report[@]}"
        [ "$output" = "$(env "$signals" "${report[@]}")" ]
    done
}

@test "a launched command is ended when the time is up" {
    start_recording t --duration 0.5 -- "$(workload hot.c)" 600
    await_recording
    was_saved
    contains "$COLLECT_SAID" SIGTERM
    left_nothing
}

@test "--cgroup records its processes and no others, with perf and without" {
    make_cgroup
    local recorder
    cp "$(workload hot.c)" inside
    spawn_hot
    spawn ./inside 600
    echo "$PID" >"$GROUP/cgroup.procs"
    for recorder in perf builtin; do
        start_recording "$recorder" --cgroup "$GROUP" --recorder "$recorder"
        wait_for_cpu "$PID" 300
        stop_recording
    done
    kill -KILL "$PID"
    wait_until rmdir "$GROUP"
    for recorder in perf builtin; do
        fold "$recorder"
        between 95 "$(share "$recorder.folded" '^inside;.*hot_[ab]')" 100
    done
}

@test "misuse exits 2 with a hint, and starts nothing" {
    local line words
    while IFS= read -r line; do
        read -ra words <<<"$line"
        run -2 collect start "${words[@]}" </dev/null
        contains "$output" --help
    done <<EOF
t --pid $$ --bogus
t --pid
t --pid 12x
t --pid $$,
t --pid $$ --duration 0
t --pid $$ --duration -1
t --pid $$ --duration soon
t --pid $$ --rate 0
t --pid $$ --rate 1e3
t --pid $$ --max-size lots
t --pid $$ --recorder best
t --pid $$ --stacks lbr
t --pid $$ --cgroup /sys/fs/cgroup
t --pid $$ -- true
t --pid $$ --thread-time --off-cpu
t --pid $$ --thread-time --event cycles
t --pid $$ --detach --output -
t --output - -- true
t --pid $$ again
t --
EOF
    [ -z "$(find . -name 't.*')" ]
}
