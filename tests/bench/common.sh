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

# family PID: it and its descendants.
family() {
    echo "$1"
    for child in $(pgrep -P "$1"); do family "$child"; done
}

# used_ns PID: the processor time of its family.
used_ns() {
    for pid in $(family "$1"); do cat /proc/"$pid"/task/*/schedstat; done |
        awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# share_of PID: the percentage of a core that it and its descendants take in the next 8 s.
share_of() {
    before=$(used_ns "$1") began=$(now_ms)
    sleep 8
    awk -v used=$(($(used_ns "$1") - before)) -v ms=$(($(now_ms) - began)) \
        'BEGIN { printf "%.2f\n", used / ms / 10000 }'
}

# Prints the megabytes of the processes on stdin: what is theirs alone, rings included, and that
# with their share of the programs and libraries.
held_by() {
    sed 's|.*|/proc/&/smaps|' | xargs -r cat 2>/dev/null | awk '
        /^[0-9a-f]+-/ { ring = /perf_event|bpf-map/ }
        $1 == "Size:" && ring { own += $2; all += $2 }
        $1 == "Pss:" && !ring { pss = $2; all += pss }
        $1 == "Anonymous:" && !ring { own += $2 < pss ? $2 : pss }
        END { printf "%.1f %.1f\n", own / 1024, all / 1024 }'
}

# pace: the median of what is reported in the next second.
pace() {
    : >pace.txt
    sleep 1
    tail -n +2 pace.txt | median
}

# paced_slowdown WORK COMMAND...: the row of a program that keeps printing its rate of work.
paced_slowdown() {
    paced_work=$1
    shift
    background "$@" >>pace.txt
    sleep 3
    : >slowdowns.txt
    # In many short turns, since the machine's own noise is larger than what is measured.
    for _ in $(seq $((RUNS * 3))); do
        alone=$(pace)
        begin_recording --pid "$PID"
        echo "$alone $(pace)" | awk '{ printf "%.1f\n", 100 * (1 - $2 / $1) }' >>slowdowns.txt
        end_recording
    done
    kill "$PID"
    row "$paced_work" "$(median <slowdowns.txt)%" - - 'under 4%'
}
