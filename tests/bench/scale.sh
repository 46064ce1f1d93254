#!/bin/sh
# How the stages grow with their input, and the rate that they sustain for a machine of 192 cores.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

make -s -C "$ROOT" build/native/bench/multiply
multiply=$ROOT/build/native/bench/multiply
compile jitfixture
compile hot -no-pie
# An interpreter, for stacks that are deep and that vary.
# shellcheck disable=SC2016 # for the inner shell
background bash -c 'f() { if (($1)); then f $(($1 - 1)); else : $((RANDOM * 3)); fi; }
    while :; do f 2; done'

# tenfold WHAT SHELL_COMMAND: runs it on small.data and on large.data, which it knows as $size.data.
tenfold() {
    measure "size=small; $2"
    small_ms=$MS small_mb=$MB
    measure "size=large; $2"
    row "ten times the $1" "$MS ms, $MB MB" "a tenth: $small_ms ms, $small_mb MB" \
        "$(ratio "$MS" "$small_ms") times" 'at most 12 times'
}

for stacks in auto fp; do
    perfrec --pid "$PID" --duration 1 --stacks "$stacks" >"$stacks.data"
done
kill -STOP "$PID"

# sustained WHAT: of cores.data.
sustained() {
    measure 'cat cores.data | idinject | stackwalk | jitmapmerge --capture | spool kept >totals'
    read -r samples _ <totals
    row "live stages on 192 cores' stream, $1" "$samples in $MS ms" \
        "$(($(wc -c <cores.data) / samples)) bytes a sample" \
        "$(ratio "$samples" "$MS")k samples/s" 'twice 192k'
}

"$multiply" 192 1 <auto.data >cores.data
sustained 'whole snapshots'
measure 'cat cores.data | cat | cat'
row 'the same bytes through two bare pipes' - "cat: $MS ms" "$(ratio "$samples" "$MS")k samples/s" none
"$multiply" 192 1 diffs <auto.data >cores.data
sustained 'their differences'
"$multiply" 192 1 <fp.data >cores.data
sustained '--stacks fp'

# shellcheck disable=SC2016 # for the inner shell
to_folded='idinject $size.data | stackwalk | jitmapmerge $jit | stackfmt --format folded'
"$multiply" 64 1 <fp.data >small.data
"$multiply" 64 10 <fp.data >large.data
tenfold samples "$to_folded"

methods() {
    awk -v count="$2" 'BEGIN { for (i = 0; i < count; i++) printf "%x 20 method_%d\n", 4096 + 32 * i, i }' \
        >"$1.map"
    awk -v count="$2" 'BEGIN {
        print "mmap 7 1 1000 10000000 //anon"
        for (i = 0; i < count; i += 10) printf "sample 7 %x %x\n", 2 + i, 4100 + 32 * i
    }' | ./jitfixture stream >"$1.data"
}
methods small 100000
methods large 1000000
tenfold methods "jit=--jit=7=\$size.map; $to_folded"

processes() {
    awk -v count="$2" -v path="$PWD/hot" 'BEGIN {
        for (i = 0; i < count; i++) {
            pid = sprintf("%x %x", 4000000 + i, 1 + i)
            print "exec", pid
            print "mmap", pid, "400000 2000", path
            for (j = 0; j < 10; j++) print "sample", pid, "401180"
            print "round"
        }
    }' | ./jitfixture stream >"$1.data"
}
processes small 5000
processes large 50000
tenfold processes "$to_folded"
