#!/usr/bin/env bats

load ../helpers/common
load ../helpers/collect
load guest

setup_file() { guest_boot x86-6.12; }

@test "6.12: the installed build does the main job with perf" {
    [[ $(guest 'uname -rm') == 6.12.*x86_64 ]]
    main_job_with perf
}

@test "6.12: the installed build does the main job with the builtin recorder" {
    main_job_with builtin
}

@test "6.12: the BPF program loads, and finds the function that waits" {
    off_cpu_with_bpf
}
