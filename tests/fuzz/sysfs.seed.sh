#!/bin/sh
# usage: sysfs.seed.sh FOLDER
# Each seed is terms or a name, then the lines of a PMU's files in the order of sysfs.c.
set -eu

number=0
for name in one/ one,umask=3/ppk event=0x2e,umask=0x41,period=100,name=x/ r00c0/ config1=7,freq=99/ \
    =ONE:u =r00c0:uD =mem:0x1000/8:rw =cycles/period=9/u =LLC_MISSES =TSC =perf::CPU-CLOCK:u \
    =sched:sched_switch; do
    number=$((number + 1))
    printf '%s\n' "$name" event=0x2e,umask=0x41 config:0-7,32-35 config1:8-15 0,4-5 23 \
        2.3283064365386962890625e-10 Joules >"$1/package$number"
    printf '%s\n' "$name" 'event=0xcd,umask=?,period=3' config:0-7 config:8 '' 4 >"$1/core$number"
done
