#!/usr/bin/env bats
# What must hold on every kernel. `make test-kernels` runs this file once for each GUEST.

load ../helpers/common
load ../helpers/collect
load guest

setup_file() { guest_boot "${GUEST:-x86-6.1}"; }

# The archive is judged here, far from the guest's files.
main_job_with() {
    guest "record_hot t --recorder $1"
    guest_fetch t
    is_good t 6
    [ "$(verdict t .recorder)" = "$1" ]
    between 90 "$(share t.folded ';main;outer;hot_[ab]')" 100
}

@test "the guest runs the kernel that it is named for" {
    case ${GUEST:-x86-6.1} in
    arm64) [ "$(guest 'uname -m')" = aarch64 ] ;;
    x86-6.12) [[ $(guest 'uname -rm') == 6.12.*x86_64 ]] ;;
    *) [[ $(guest 'uname -rm') == 6.1.*x86_64 ]] ;;
    esac
}

@test "the installed build does the main job with perf" {
    main_job_with perf
}

@test "the installed build does the main job with the builtin recorder" {
    main_job_with builtin
}

@test "the BPF program loads, and finds the function that waits" {
    # shellcheck disable=SC2016 # for the guest's shell
    guest 'spawn /work/naps; start_recording t --off-cpu --pid $PID; sleep 1; stop_recording'
    guest_fetch t
    [ "$(verdict t .recorder)" = bpf ]
    fold t
    between 90 "$(share t.folded ';main;nap;')" 100
    between 700000 "$(weight t.folded)" 60000000
}
