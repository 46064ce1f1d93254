#!/bin/sh
# usage: cfi.seed.sh FOLDER
# A workload and its .eh_frame, and the expressions that PLTs and realigned frames have.
set -eu

cc -O2 -s -pthread -o "$1/program" tests/workloads/stacks.c
cd "$1"
objcopy -O binary --only-section=.eh_frame program section
{ printf '\003' && cat program; } >file
{ printf '\002' && cat section; } >eh_frame
rm program section
printf '\000\167\010\200\000\077\032\073\052\063\044\042' >plt
printf '\000\166\170\006' >realigned
printf '\004\061\050\001\000\060\217\020\022\026\042' >branch
printf '\001\101\016\020\206\002\103\015\006\012\110\014\007\010\101\013' >prologue
