#!/bin/sh
# usage: instructions.seed.sh FOLDER
# Pieces of a workload's code, and an arm64 function that signs its return address.
set -eu

cc -O2 -s -pthread -o "$1/program" tests/workloads/stacks.c
cd "$1"
objcopy -O binary --only-section=.text program text
split -b 256 text piece-
case $(uname -m) in aarch64) machine=1 ;; *) machine=0 ;; esac
for piece in piece-*; do
    { printf %s "$machine" && cat "$piece"; } >"code-${piece#*-}"
done
rm program text piece-*
printf '1\077\043\003\325\375\173\276\251\375\003\000\221\002\000\000\224\375\173\302\250\377\013\137\326' >signed
