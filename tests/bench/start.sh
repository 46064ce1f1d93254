#!/bin/sh
# From the command to the `recording` line, and from Ctrl-C to the end of a short recording.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

compile hot
background ./hot 600
mkfifo said

for recorder in builtin perf; do
    : >starts.txt
    : >stops.txt
    for _ in $(seq "$RUNS"); do
        began=$(now_ms)
        collect start t --force --pid "$PID" --recorder "$recorder" 2>said &
        {
            grep -q -m 1 '^recording'
            echo $(($(now_ms) - began)) >>starts.txt
            sleep 1
            began=$(now_ms)
            kill -INT $!
            cat >/dev/null
        } <said
        wait $!
        echo $(($(now_ms) - began)) >>stops.txt
    done
    start=$(median <starts.txt)
    row "to the recording line, $recorder" "$start ms" '' "$start ms" 'under 300 ms'
    stop=$(median <stops.txt)
    row "Ctrl-C to the archive, 1 s of C, $recorder" "$stop ms" '' "$stop ms" none
done
