# A cgroup with limits, v1 or v2, that a target and its recording share. Load it after collect.

LIMITED=()

# limit_group CONTROLLER: sets LIMIT to a new cgroup. What `inside` runs joins all of them.
limit_group() {
    need_root
    local root
    root=$(findmnt -n -o TARGET -t cgroup -O "$1" | head -n 1)
    if [ -z "$root" ]; then
        root=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)
        grep -qsw "$1" "$root/cgroup.subtree_control" || skip "there is no $1 controller"
    fi
    LIMIT=$root/perfpipe-limit-$$
    mkdir -p "$LIMIT" || skip "the $1 controller is read-only"
    LIMITED+=("$LIMIT")
    # shellcheck disable=SC2016,SC2034 # for the inner shell; start_recording reads it
    COLLECT_WITH=(sh -c 'for group in $0; do echo $$ >"$group/cgroup.procs"; done; exec "$@"' "${LIMITED[*]}")
}

inside() { "${COLLECT_WITH[@]}" "$@"; }
spawn_inside() { spawn "${COLLECT_WITH[@]}" "$@"; }

# limit_memory MB
limit_memory() {
    limit_group memory
    MEMORY=$LIMIT
    if [ -e "$LIMIT/memory.max" ]; then
        echo "${1}M" >"$LIMIT/memory.max"
        [ ! -e "$LIMIT/memory.swap.max" ] || echo 0 >"$LIMIT/memory.swap.max"
    else
        echo "${1}M" >"$LIMIT/memory.limit_in_bytes"
        echo 0 >"$LIMIT/memory.swappiness"
    fi
}

# limit_cpu PERCENT, of one core.
limit_cpu() {
    limit_group cpu
    if [ -e "$LIMIT/cpu.max" ]; then
        echo "${1}000 100000" >"$LIMIT/cpu.max"
    else
        echo "${1}000" >"$LIMIT/cpu.cfs_quota_us"
    fi
}

oom_kills() {
    cat "$MEMORY/memory.oom_control" "$MEMORY/memory.events" 2>/dev/null |
        awk '$1 == "oom_kill" { print $2 }'
}

is_empty_group() { [ ! -d "$1" ] || rmdir "$1" 2>/dev/null; }

# Ends what the test started, and removes its groups and its tmpfs.
limits_teardown() {
    local group
    common_teardown
    SPAWNED=()
    ! mountpoint -q "$BATS_TEST_TMPDIR/tmpfs" || umount -l "$BATS_TEST_TMPDIR/tmpfs"
    for group in "${LIMITED[@]}"; do
        wait_until is_empty_group "$group"
    done
    LIMITED=()
}

make_tmpfs() {
    mkdir -p "$BATS_TEST_TMPDIR/tmpfs"
    mount -t tmpfs none "$BATS_TEST_TMPDIR/tmpfs" || skip "cannot mount a tmpfs"
}

has_said() { grep -qs "^$1" ballast.out || is_gone "$PID"; }

# spawn_ballast c|node|java|dotnet MB [FINAL_MB]: returns when it holds that much. Sets PID. Once
# there is a file named grow, it takes 5 MB more each second, up to FINAL_MB.
spawn_ballast() {
    local program
    case $1 in
    c) program=("$(workload ballast.c)") ;;
    node) program=(node "$ROOT/tests/workloads/ballast.js") ;;
    java) program=(java -XX:MaxDirectMemorySize=1g -cp "$(cached java Ballast.java build_ballast)" Ballast) ;;
    dotnet) program=("$DOTNET" "$(dotnet_workload Ballast)") ;;
    esac
    rm -f grow
    spawn_inside "${program[@]}" "$2" "${3:-$2}" >ballast.out
    wait_until has_said ready
}

build_ballast() { javac -d "$2" "$1"; }

has_begun_or_ended() { grep -qs '^recording' "$COLLECT_LOG" || is_gone "$COLLECT_PID"; }
has_run_or_ended() { is_gone "$COLLECT_PID" || is_gone "$PID" || "$@"; }

# try_recording UNTIL ARG...: records PID until the command UNTIL succeeds, or collect gives up.
try_recording() {
    local until=$1 target=$PID
    COLLECT_LOG=$PWD/collect.err
    : >"$COLLECT_LOG"
    spawn_inside "$ROOT/bin/collect" start t --force --pid "$target" "${@:2}" 2>"$COLLECT_LOG"
    COLLECT_PID=$PID PID=$target
    wait_until has_begun_or_ended
    touch grow
    # shellcheck disable=SC2086 # a command and its arguments
    wait_until has_run_or_ended ${until/NOW/$(cpu_ms "$PID")}
    kill -INT -- "-$COLLECT_PID" 2>/dev/null || true
    await_recording
}

# has_run_since MS MORE_MS
has_run_since() { has_used_ms "$PID" $(($1 + $2)); }

is_unharmed() {
    ! is_gone "$PID" || fail "the target was killed: $COLLECT_SAID" || return
    [ "$(oom_kills)" = 0 ] || fail "the kernel ran out of memory: $COLLECT_SAID"
}

# Whatever collect did, it said so, and took nothing down.
saved_or_named_the_limit() {
    is_unharmed || return
    has_no_members "$COLLECT_PID" || fail "still running: $(session_members "$COLLECT_PID")" || return
    [ "$COLLECT_STATUS" != 1 ] || contains "$COLLECT_SAID" 'the memory limit' || return
    [ "$COLLECT_STATUS" = 1 ] || was_saved
}

# record_with_spare_pids COUNT: beside a target that forks all the time.
record_with_spare_pids() {
    limit_group pids
    spawn_inside "$(workload forker.c)" >forks
    wait_for_cpu "$PID" 10
    # The target has two: itself and its child. Whoever types the command has one more.
    echo $((3 + $1)) >"$LIMIT/pids.max"
    try_recording 'has_run_since NOW 600' "${@:2}"
    [ ! -s forks ] || fail "with $1 spare pids, $(head -n 1 forks): $COLLECT_SAID" || return
    [ "$COLLECT_STATUS" != 1 ] || contains "$COLLECT_SAID" pids.max || return
    [ "$COLLECT_STATUS" = 1 ] || was_saved || return
    left_nothing && limits_teardown
}
