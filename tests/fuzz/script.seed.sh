#!/bin/sh
# usage: script.seed.sh FOLDER
# What perf prints for a shell loop, with several sets of fields.
set -eu
cd "$1"

# shellcheck disable=SC2016 # for the inner shell
perf record -q -N -B -e cpu-clock:u -F 200 -g --sample-cpu -o data -- \
    sh -c 'i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done'
perf script -i data --header | head -c 8192 >header
perf script -i data -G | head -n 10 >flat
perf script -i data -F comm,pid,tid,cpu,time,period,event,ip,sym,dso | head -n 20 >perfcollect
perf script -i data -F comm,tid,ip,sym,symoff --show-task-events --show-mmap-events | head -n 30 >bare
rm data
printf 'main;[libc.so.6];a b 12\r\n# note\nmain 0.25\n' >folded
