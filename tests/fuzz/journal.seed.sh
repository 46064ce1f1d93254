#!/bin/sh
# usage: journal.seed.sh FOLDER
# The journals that jitmapmerge writes for a jitdump with a move, and for a perf map.
set -eu
workloads=$PWD/tests/workloads
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cc -o fixture "$workloads/jitfixture.c"
printf '%s\n' 'mmap 64 1 1000 9000 //anon' 'sample 64 5 1000' | ./fixture stream >samples
printf '%s\n' 'load 1 1000 40 first' 'move 2 1000 2000 40' 'load 3 1000 10 dynamicClass::one' \
    'load 4 1000 10 dynamicClass::two' | ./fixture dump >jitdump
printf '%s\n' '1000 800 stubs' '1000 10 first' '1008 20 second' '1000 10 third' >map
for log in jitdump map; do
    jitmapmerge --capture --store "$log.store" --jit "100=$log" samples >/dev/null
    find "$log.store" -type f -exec cat {} + >"$1/$log"
done
