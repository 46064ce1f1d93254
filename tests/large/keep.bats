#!/usr/bin/env bats
# A flight recorder stays level, and forgets no name that it needs. Each soak takes $SOAK_SECONDS.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/container
load ../helpers/collect
load ../helpers/jit

SOAK_SECONDS=${SOAK_SECONDS:-300}
export BATS_TEST_TIMEOUT=$((SOAK_SECONDS + 300))

# measure FOLDER_OR_FILE...: the collector's KB of memory and open files, then the KB of its folder
# and of those, which are the target's.
measure() {
    local pid memory=0 files=0 open
    for pid in $(pgrep -P "$COLLECT_PID"); do
        [[ $(readlink "/proc/$pid/exe") == "$ROOT"/* ]] || continue
        memory=$((memory + $(awk '/^RssAnon/ { print $2 }' "/proc/$pid/status")))
        open=("/proc/$pid/fd"/*)
        files=$((files + ${#open[@]}))
    done
    echo "$memory $files $(kilobytes ./*.partial) $(kilobytes "$@")"
}

kilobytes() { du -skc "$@" 2>/dev/null | awk 'END { print $1 }'; }

soak() {
    local end=$((SECONDS + SOAK_SECONDS))
    while ((SECONDS < end)); do
        sleep 1
        measure "$@"
    done >measured
}

# median COLUMN: of the measurements on stdin. A compaction takes more memory while it lasts.
median() { cut -d ' ' -f "$1" | sort -n | awk '{ all[NR] = $1 } END { print all[int(NR / 2)] }'; }

# is_level COLUMN PERCENT SLACK: it saws up and down, so the last third is held against the first.
is_level() {
    local third=$(($(wc -l <measured) / 3)) early late
    early=$(head -n "$third" measured | median "$1")
    late=$(tail -n "$third" measured | median "$1")
    echo "# column $1: $early, then $late" >&3
    ((early > 0 && late <= early * (100 + $2) / 100 + $3))
}

all_is_level() {
    is_level 1 15 512 && is_level 2 40 16 && is_level 3 40 512 &&
        is_level 4 40 10240 # a log may gain 8 MB before it begins anew
}

@test "a busy .NET, and new processes of ever new programs, leave all level and named" {
    need_containers
    hot_dotnet JitHeavy
    # With no build-id, each longer copy is another program. It has another path too.
    cp "$(workload hot.c -Wl,--build-id=none)" program
    # shellcheck disable=SC2016 # for the inner shell
    container_start --root host --env DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 \
        --file "$PWD/program:/program0" -- sh -c 'nice "$@" 1000000 &
        while :; do
            mv /program$((n)) /program$((n + 1)) && n=$((n + 1))
            echo $n >>/program$n && /program$n 0.01
            for _ in 1 2 3 4 5 6 7 8 9 10; do /bin/true; done
            sleep 0.05
        done' sh "${HOT[@]:0:2}"
    start_recording t --container "$CONTAINER" --keep 2s --rate 200
    soak "$CONTAINER_ROOT/tmp"
    kill -KILL -- "-$COLLECT_PID"
    wait_until has_no_members "$COLLECT_PID"
    collect finish t
    fold t
    all_is_level
    none_misnamed t.folded
    between 90 "$(awk '/^w[0-3];/ { all += $NF } /JitHeavy::Worker/ { named += $NF }
        END { print 100 * named / all }' t.folded)" 100
    grep -q '^program[0-9]*;.*hot_a' t.folded
    [ "$(verdict t '[.processes[] | select(.container == null)] | length')" = 0 ]
}

@test "so does a launched Node that compiles for ever, and its oldest function keeps its name" {
    need node
    start_recording t --keep 2s --rate 200 -- nice node --expose-gc --no-compilation-cache \
        "$ROOT/tests/workloads/recompile.js"
    wait_until pgrep -P "$COLLECT_PID" -f recompile.js
    local node
    node=$(pgrep -P "$COLLECT_PID" -f recompile.js)
    soak "/tmp/perf-$node.map"
    collect snapshot t --output s.trace.zip
    stop_recording
    all_is_level
    fold s
    grep -q veteran s.folded
    has_no_jit_problems s
    left_no_logs "$node"
}

@test "compacted journals give each sample of the window the name that whole ones do" {
    need perf
    hot_dotnet JitHeavy
    warm_up nice "${HOT[@]}"
    local target=$PID
    spawn jitwake --while $$ --pid "$target"
    wait_until is_logging "$target"
    perfrec --pid "$target" --stacks fp --duration 25 | idinject | jitmapmerge --capture --store whole |
        PERFPIPE_KEEP=1s jitmapmerge --capture --store compacted | spool all
    (($(kilobytes compacted/jit) < $(kilobytes whole/jit) * 2 / 3))
    local store
    for store in whole compacted; do
        perftrim --last 3s --store "$store" all | jitmapmerge --resolve --store "$store" |
            perf --buildid-dir "$store" script -i - -F tid,time,ip,sym >"$store.names"
    done
    grep -q 'JitHeavy::Worker' compacted.names
    grep -q gen_ compacted.names
    diff whole.names compacted.names
}
