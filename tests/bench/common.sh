# Sourced by each benchmark: a folder to work in, timing, and one shape for a row of results.
# shellcheck disable=SC2034 # the benchmarks read these
set -eu

ROOT=$(cd "${0%/*}/../.." && pwd)
TEST_CACHE=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests}
SAMPLY=$TEST_CACHE/samply/bin/samply
PATH=$ROOT/bin:$PATH
RUNS=${RUNS:-5}
BENCH=$(mktemp -d)
STARTED=
export PERFPIPE_STORE="$BENCH/store" PERFPIPE_STATE="$BENCH/state"

bench_clean() {
    # shellcheck disable=SC2086 # a list of pids
    [ -z "$STARTED" ] || kill -KILL $STARTED 2>/dev/null || true
    rm -rf "$BENCH"
}
trap bench_clean EXIT
trap 'exit 130' INT TERM HUP
cd "$BENCH"

# background COMMAND...: runs it until the benchmark ends. Sets PID.
background() {
    "$@" &
    PID=$!
    STARTED="$STARTED $PID"
}

now_ms() {
    echo $(($(date +%s%N) / 1000000))
}

# The median of the numbers on stdin.
median() {
    sort -g | awk '{ value[NR] = $1 } END { if (!NR) exit 1; print value[int((NR + 1) / 2)] }'
}

# measure SHELL_COMMAND: runs it $RUNS times. Sets MS to its median time, and MB to its peak memory.
measure() {
    : >times.txt
    : >peaks.txt
    for _ in $(seq "$RUNS"); do
        measure_began=$(date +%s%N)
        /usr/bin/time -a -o peaks.txt -f %M sh -c "$1" >/dev/null 2>measure.err ||
            { cat measure.err >&2 && return 1; }
        echo $((($(date +%s%N) - measure_began) / 1000)) >>times.txt
    done
    MS=$(median <times.txt | awk '{ printf "%.1f", $1 / 1000 }')
    MB=$(sort -n peaks.txt | awk 'END { printf "%.0f", $1 / 1024 }')
}

ratio() {
    awk -v a="$1" -v b="$2" 'BEGIN { printf "%.1f", a / b }'
}

# row WORK OURS PEER RESULT GOAL
row() {
    printf '%-46s | %-20s | %-34s | %-16s | goal: %s\n' "$@"
}

# ours SHELL_COMMAND: measures it, for the rows of `versus` that follow.
ours() {
    measure "$1"
    OURS_MS=$MS OURS_MB=$MB
}

# versus WORK GOAL PEER SHELL_COMMAND
versus() {
    measure "$4"
    row "$1" "$OURS_MS ms, $OURS_MB MB" "$3: $MS ms, $MB MB" "$(ratio "$MS" "$OURS_MS") times" "$2"
}

# compile NAME [CC_FLAG]...: builds tests/workloads/NAME.c as ./NAME.
compile() {
    compile_name=$1
    shift
    cc -O2 -g -pthread -fno-omit-frame-pointer "$@" -o "$compile_name" "$ROOT/tests/workloads/$compile_name.c"
}

# begin_recording OPTION...: returns once `collect start` records. Sets RECORDING.
begin_recording() {
    : >said.txt
    collect start t --force "$@" 2>said.txt &
    RECORDING=$!
    until grep -q '^recording' said.txt; do
        kill -0 "$RECORDING" || { cat said.txt >&2 && return 1; }
        sleep 0.05
    done
}

end_recording() {
    kill -INT "$RECORDING"
    wait "$RECORDING" || { cat said.txt >&2 && return 1; }
}
