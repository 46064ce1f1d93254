#!/usr/bin/env bats
# No false success: each failure gives exit 1, its cause, a fix and no `saved` line.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../helpers/common
load ../helpers/collect
load ../helpers/mainjob

# failed_with TEXT CAUSE
failed_with() {
    contains "$1" "$2" && contains "$1" 'fix:' || return
    ! grep -q '^saved' <<<"$1" || fail "it claims success: $1"
    [ ! -e t.trace.zip ]
}

# refused CAUSE ARG...: fails before it records, and leaves nothing.
refused() {
    run -1 collect start t "${@:2}"
    failed_with "$output" "$1" || return
    ! grep -q '^recording' <<<"$output" || fail "it began to record: $output"
    [ -z "$(find . -name '*.partial')" ]
}

# on_tmpfs OPTIONS SCRIPT [ARG]...: runs it in a folder that is a file system of its own.
on_tmpfs() {
    mkdir -p disk
    unshare -m sh -c 'mount -t tmpfs -o "$0" none disk && cd disk && exec sh -c "$@"' "$@"
}

@test "a dead pid, a zombie and a missing cgroup are refused" {
    true &
    wait $!
    refused $! --pid $!
    spawn sh -c 'true & echo $! >zombie; exec sleep 600'
    wait_until test -s zombie
    wait_until is_gone "$(<zombie)"
    refused "$(<zombie)" --pid "$(<zombie)"
    refused /no/such --cgroup /no/such
}

@test "a command that cannot run is refused" {
    refused no-such-program -- no-such-program
    touch plain
    refused 'Permission denied' -- ./plain
}

@test "an unknown event is refused, and a launched command never runs" {
    refused cyclez --event cyclez -- touch ran
    refused cyclez --count cyclez -- touch ran
    [ ! -e ran ]
}

@test "an output that cannot be written is refused" {
    refused missing --pid $$ --output missing/t.trace.zip
    refused folder --pid $$ --output . --force
    refused 'regular file' --pid $$ --output /dev/null --force
}

@test "a read-only disk and a full one are refused before recording" {
    need_root
    run -1 on_tmpfs ro 'collect start t --pid "$0"' $$
    failed_with "$output" 'Read-only file system'
    lacks "$output" recording
    run -1 on_tmpfs size=256k 'collect start t --pid "$0"; status=$?; ls; exit $status' $$
    failed_with "$output" 'No space left'
    lacks "$output" partial
}

@test "a /proc of another pid namespace is refused" {
    need_root
    run -1 unshare -pf collect start t -- true
    failed_with "$output" /proc
}

@test "a target that never ran gives no archive, and says why" {
    local recorder
    spawn sleep 600
    wait_until grep -q '^State:.S' "/proc/$PID/status"
    for recorder in perf builtin ptrace; do
        run -1 collect start t --pid "$PID" --duration 0.2 --recorder "$recorder"
        failed_with "$output" 'no samples'
        contains "$output" --thread-time
        [ -z "$(find . -name '*.partial')" ]
    done
}

@test "a perf that fails has its own words shown" {
    need perf
    cat >perf <<EOF
#!/bin/sh
case "\$*" in *' -p '*) echo 'Error: the ring is on fire' >&2 && exit 255 ;; esac
exec $(perfpick) "\$@"
EOF
    chmod +x perf
    spawn_hot
    PERF=$PWD/perf refused 'the ring is on fire' --pid "$HOT"
    contains "$output" 'perf exited with status 255'
}

@test "a perf that exits 0 with no stream is no success" {
    need perf
    printf '#!/bin/sh\ncase "$*" in *" -p "*) exit 0 ;; esac\nexec %s "$@"\n' "$(perfpick)" >perf
    chmod +x perf
    spawn_hot
    PERF=$PWD/perf refused 'nothing was recorded' --pid "$HOT"
}

@test "a stage that crashes is named, and the recording ends by itself" {
    spawn_hot
    start_recording t --pid "$HOT"
    wait_for_cpu "$HOT" 300
    kill -SEGV "$(stage_pid stackwalk)"
    await_recording
    [ "$COLLECT_STATUS" = 1 ]
    failed_with "$COLLECT_SAID" 'stackwalk was killed by SIGSEGV'
    contains "$COLLECT_SAID" 'collect finish t'
    has_no_members "$COLLECT_PID"
}

@test "an archive that cannot be written is no success, and finish then saves it" {
    spawn_hot
    TMPDIR=$PWD run -1 sh -c 'collect start t --pid "$0" --duration 0.5 --output - >/dev/full' "$HOT"
    failed_with "$output" 'No space left'
    run -0 collect finish t
    fold t
    between 90 "$(share t.folded 'hot_[ab]')" 100
}

@test "a file that takes the archive's name meanwhile is not overwritten" {
    spawn_hot
    start_recording t --pid "$HOT"
    wait_for_cpu "$HOT" 200
    echo precious >t.trace.zip
    kill -INT -- "-$COLLECT_PID"
    await_recording
    [ "$COLLECT_STATUS" = 1 ]
    [ "$(<t.trace.zip)" = precious ]
    collect finish t --output other.trace.zip
    unzip -tq other.trace.zip
}

@test "a disk that fills stops the recording, and what was recorded is saved" {
    need_root
    spawn_hot
    run -0 on_tmpfs size=24m '
        collect start t --pid "$0" 2>../said &
        until grep -q ^recording ../said; do kill -0 $! || exit; sleep 0.02; done
        until [ "$(wc -c <t.trace.partial/spool)" -gt 100000 ]; do sleep 0.02; done
        cat /dev/zero >filler 2>/dev/null
        wait $! && cp t.trace.zip .. || ! cat ../said' "$HOT"
    contains "$(verdict t '.problems[].code')" disk-full
    fold t
    between 300 "$(weight t.folded 'hot_[ab]')" 100000
}

@test "--max-size stops the recording, and what was recorded is saved" {
    spawn_hot
    run -0 collect start t --pid "$HOT" --max-size 100k
    contains "$output" --max-size
    contains "$(verdict t '.problems[].code')" max-size
    between 50000 "$(unzip -p t.trace.zip t.trace/perf.data | wc -c)" 110000
}
