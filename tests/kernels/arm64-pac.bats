#!/usr/bin/env bats
# Stacks on an arm64 processor that signs return addresses.
# shellcheck disable=SC2016 # for the guest's shell

load ../helpers/common
load ../helpers/collect
load guest

setup_file() {
    local work=$BATS_FILE_TMPDIR/files/work
    mkdir -p "$work"
    aarch64-linux-gnu-gcc -O2 -pthread -mbranch-protection=standard -fno-builtin -o "$work/signed" \
        "$ROOT/tests/workloads/stacks.c"
    guest_boot arm64-pac
}

# record OPTIONS COMMAND: into t.folded.
record() {
    guest "spawn $2; busy=\$PID; start_recording t --force --pid \$busy --event cpu-clock --rate 100 $1
        wait_for_cpu \$busy 2500; kill -STOP \$busy; stop_recording; kill -KILL \$busy"
    guest_fetch t
    fold t
}

@test "arm64: signed return addresses give whole stacks, by snapshot and by frame pointers" {
    contains "$(guest 'grep -m 1 Features /proc/cpuinfo')" paca
    contains "$(aarch64-linux-gnu-objdump -d "$BATS_FILE_TMPDIR/files/work/signed")" paciasp
    record '--stacks dwarf' '/work/signed 600 qsort signal'
    between 97 "$(verdict t .whole_stack_percent)" 100
    between 97 "$(share t.folded ';main;repeat;in_qsort;.*qsort.*;compare' ';compare')" 100
    between 97 "$(share t.folded ';repeat;in_signal;.*raise;.*;handler;spin' ';handler;spin')" 100
    record '--stacks fp' '/work/signed 600 qsort'
    # Some of the time is outside qsort.
    between 85 "$(share t.folded ';main;repeat;in_qsort;.*qsort')" 100
}
