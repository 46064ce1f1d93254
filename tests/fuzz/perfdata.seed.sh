#!/bin/sh
# usage: perfdata.seed.sh FOLDER
# Small recordings of a shell loop, in each layout and with several kinds of sample.
set -eu
cd "$1"

record() {
    # shellcheck disable=SC2016 # for the inner shell
    perf record -q -N -B -e cpu-clock:u -F 200 "$@" -- \
        sh -c 'i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; /bin/true'
}

record -o file -g
record -o - -g >pipe
record -o - --call-graph dwarf,256 -e page-faults:u --sample-cpu >snapshots
record -o compressed -z -g || rm -f compressed
