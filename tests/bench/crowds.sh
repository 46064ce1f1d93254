#!/bin/sh
# What many threads, and many containers, cost a recording. It needs root and cgroup v2.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

compile pool
compile hot
group=$(findmnt -n -t cgroup2 -o TARGET | head -n 1)/perfpipe-bench-$$
mkdir "$group"
trap 'bench_clean; until find "$group" -depth -type d -exec rmdir {} + 2>/dev/null; do sleep 0.1; done' EXIT

# in_group FOLDER COMMAND...: its input never ends.
in_group() {
    mkdir -p "$1"
    # shellcheck disable=SC2016 # for the inner shell
    background sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@" <>silence' "$@"
}

# whole_recording OPTION...: from the command to the archive, less the 200 ms between.
whole_recording() {
    measure "collect start t --force --duration 200ms $*"
    MS=$(echo "$MS" | awk '{ print $1 - 200 }')
}

tenfold() {
    row "ten times the $1" "$MS ms" "a tenth: $small_ms ms" "$(ratio "$MS" "$small_ms") times" \
        'at most 12 times'
}

mkfifo silence
for threads in 200 2000; do
    small_ms=${MS-}
    in_group "$group/pool" ./pool "$threads"
    until [ "$(find "/proc/$PID/task" -maxdepth 1 | wc -l)" -gt "$threads" ]; do sleep 0.1; done
    whole_recording --pid "$PID"
    begin_recording --pid "$PID"
    events=$(for pid in $(family "$RECORDING"); do find "/proc/$pid/fd" -lname '*perf_event*'; done | wc -l)
    end_recording
    kill "$PID"
done
tenfold 'threads, start and stop'
row 'perf events that are open for 2,000 threads' "$events" - "$((events / $(nproc))) a CPU" 'a few a CPU'

in_group "$group/hot" ./hot 600
first=1
for last in 20 200; do
    small_ms=$MS
    for n in $(seq "$first" "$last"); do
        in_group "$group/docker-$(echo "$n" | sha256sum | cut -c -64).scope" sleep 600
    done
    first=$((last + 1))
    whole_recording --cgroup "$group"
done
tenfold 'containers, start and stop'
