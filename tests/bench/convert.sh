#!/bin/sh
# From stock perf's file to text, beside perf and samply. Each of our runs begins with an empty store.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

export HOME="$BENCH"
samply="'$SAMPLY' import --save-only -o samply.json"
fresh='rm -rf store;'

# record FILE SAMPLES RATE OPTION...: of two copies of ./tangle. Sets SAMPLES to the number taken.
record() {
    file=$1 seconds=$(($2 / $3 / 2)) rate=$3
    shift 3
    perf record -q -N -B -m 16M -e cpu-clock -c $((1000000000 / rate)) -o "$file" "$@" -- \
        sh -c "./tangle $seconds & ./tangle $seconds; wait" >/dev/null
    SAMPLES=$(perf script -i "$file" -G -F tid | wc -l)
}

compile tangle
record chains.data 500000 10000 -g
ours "$fresh idinject chains.data | stackfmt --format folded"
versus "$SAMPLES samples to folded" '30 times' 'perf script' 'perf script -i chains.data'
versus "$SAMPLES samples to folded" '4 times' samply "$samply chains.data"
ours "$fresh idinject chains.data | stackfmt --format script"
versus 'the same to script text' '10 times' 'perf script' 'perf script -i chains.data'
ours "$fresh idinject chains.data"
versus 'idinject on that file' '6 times, under 32 MB' 'perf inject -b' 'perf inject -b -i chains.data -o -'
inject_ms=$MS
measure 'cat /proc/kallsyms'
row "only reading the kernel's symbols" "$MS ms" "perf inject -b: $inject_ms ms" "$(ratio "$inject_ms" "$MS") times" none

compile tangle -fomit-frame-pointer
record snapshots.data 16000 1000 --call-graph dwarf,8192
ours "$fresh idinject snapshots.data | stackwalk | stackfmt --format folded"
versus "$SAMPLES snapshots of 8 KiB to folded" '10 times' 'perf script' 'perf script --no-inline -i snapshots.data'
versus "$SAMPLES snapshots of 8 KiB to folded" faster samply "$samply snapshots.data"
