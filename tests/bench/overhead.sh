#!/bin/sh
# What a recording costs while it runs: the target's slowdown, and our own processor time and memory.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

compile tangle

# slowdown NAME [BASE]: the median, in percent, of its rounds against BASE in the same round.
slowdown() {
    paste "${2:-alone}.txt" "$1.txt" | awk '{ printf "%.1f\n", 100 * (1 - $2 / $1) }' | median
}

# In many short turns, since the machine's own noise is larger than what is measured.
for _ in $(seq $((RUNS * 7))); do
    ./tangle 1 >>alone.txt
    perf record -q -N -B -g -F 1000 -o peer.data -- ./tangle 1 >>peer.txt
    for recorder in perf builtin ptrace; do
        collect start t --force --recorder "$recorder" -- ./tangle 1 >>"$recorder.txt" 2>said.txt
    done
done
for recorder in perf builtin; do
    row "slowdown at 1000 Hz, $recorder" "$(slowdown "$recorder")%" "perf record -g: $(slowdown peer)%" \
        "$(slowdown "$recorder" peer) points more" 'within 0.5'
done
row 'slowdown at 99 Hz, ptrace' "$(slowdown ptrace)%" - - 'under 3%'

background ./tangle 600
for recorder in builtin perf; do
    begin_recording --pid "$PID" --recorder "$recorder"
    sleep 2
    percent=$(share_of "$RECORDING")
    peak=$(for pid in $(family "$RECORDING"); do grep VmHWM "/proc/$pid/status"; done |
        awk '{ sum += $2 } END { printf "%.0f\n", sum / 1024 }')
    end_recording
    row "the live pipeline at 1000 Hz, $recorder" "$percent% of a core" - "$peak MB" 'under 2% and 100 MB'
done
