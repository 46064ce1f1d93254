#!/bin/sh
# usage: jitdump.seed.sh FOLDER
# The start of Node's dump of our workload, which has unwind records, and a dump with a move.
set -eu
workloads=$PWD/tests/workloads
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

node --perf-prof --perf-prof-unwinding-info "$workloads/hot.js" 0.2 >/dev/null
head -c 8192 jit-*.dump >"$1/node"
cc -o fixture "$workloads/jitfixture.c"
printf '%s\n' 'load 1 1000 40 first' 'move 2 1000 2000 40' 'load 3 1000 10 second one' |
    ./fixture dump >"$1/moved"
