#!/usr/bin/env bats
# Linux 6.1, and what needs a sysctl or the whole system, and so a machine of its own.
# shellcheck disable=SC2016 # for the guest's shell

load ../helpers/common
load ../helpers/collect
load guest

setup_file() { guest_boot x86-6.1; }

@test "6.1: the installed build does the main job with perf" {
    [[ $(guest 'uname -rm') == 6.1.*x86_64 ]]
    main_job_with perf
}

@test "6.1: the installed build does the main job with the builtin recorder" {
    main_job_with builtin
}

@test "6.1: the BPF program loads, and finds the function that waits" {
    off_cpu_with_bpf
}

@test "6.1: --locks names the waiter and the holder" {
    locks_with_bpf
}

@test "a virtual machine without a PMU is no-pmu, and cpu-clock is picked" {
    run -1 guest 'pmuprobe check cycles'
    contains "$output" $'\tno-pmu\t'
    contains "$output" "virtual machine"
    run -0 guest 'pmuprobe pick cycles cpu-clock'
    [ "$output" = cpu-clock ]
}

@test "each level of perf_event_paranoid is named, and the sysctl that is offered works" {
    local step level event
    for step in 3:cpu-clock:u 2:context-switches; do
        level=${step%%:*} event=${step#*:}
        run -1 guest "sysctl -qw kernel.perf_event_paranoid=$level; as_user 'pmuprobe check $event'"
        contains "$output" $'\tparanoid\t'
        contains "$output" "perf_event_paranoid is $level"
        guest "$(grep -o 'sysctl -w .*' <<<"$output"); as_user 'pmuprobe check $event'"
    done
}

@test "doctor's sysctl for kernel symbols closes that gap" {
    local fix='.problems[] | select(.code == "kernel-symbols").fix'
    run guest "sysctl -qw kernel.kptr_restrict=1; as_user 'collect doctor --json'"
    run guest "$(jq -r "$fix" <<<"$output" | grep -o 'sysctl -w .*') >/dev/null
        as_user 'collect doctor --json'"
    [ "$(jq -r '.checks[] | select(.name == "kernel-symbols").status' <<<"$output")" = ok ]
}

@test "with no locked memory allowed the status is memlock" {
    run -1 guest "sysctl -qw kernel.perf_event_paranoid=2 kernel.perf_event_mlock_kb=0
        as_user 'ulimit -l 0; pmuprobe check cpu-clock'"
    contains "$output" $'\tmemlock\t'
    contains "$output" "ulimit -l"
}

@test "under Yama a running process is refused with that cause" {
    run -1 guest "sysctl -qw kernel.perf_event_paranoid=3 kernel.yama.ptrace_scope=1
        as_user 'spawn /work/hot 1000; collect start t --pid \$PID'"
    contains "$output" "ptrace_scope"
    contains "$output" "perf_event_paranoid is 3"
    lacks "$output" saved
    run -1 guest "as_user 'collect doctor --json --pid \$(pidof hot)'"
    jq -e '.recorder == null and any(.problems[]; .code == "yama")' <<<"$output"
}

@test "under Yama a launched command is still recorded" {
    guest "sysctl -qw kernel.perf_event_paranoid=3 kernel.yama.ptrace_scope=1
        as_user 'collect start t --rate 250 -- /work/hot 4 2>t.err' || cat t.err"
    guest_fetch t
    [ "$(verdict t .recorder)" = ptrace ]
    # Under emulation, the stripped dynamic loader takes a share that varies.
    fold t
    hot_split t.folded 15
    between 50 "$(share t.folded ';main;outer;hot_[ab]')" 100
}

@test "pmustat counts the whole system, and a per-package event once, in its unit" {
    # A stand-in for RAPL's folder, backed by the kernel's real clock: a joule each second.
    guest 'devices=/sys/bus/event_source/devices; mkdir -p pmus/power/events pmus/power/format
        (cd pmus/power; echo 1 >type; echo 1 >cpumask; echo config:0-7 >format/event; cd events
         echo event=0 >energy-pkg; echo Joules >energy-pkg.unit; echo 1e-9 >energy-pkg.scale)
        unshare -m sh -c "mount -o bind pmus $devices
            pmustat --event cpu-clock,RAPL_ENERGY_PKG --duration 0.5 >csv"'
    guest 'cat csv' | tee csv
    [ "$(tail -n +2 csv | cut -d , -f 2-4 | xargs)" = "system,0,0 system,0,1" ]
    [ -z "$(sed -n 2p csv | cut -d , -f 6)" ]
    between 490 "$(sed -n 2p csv | cut -d , -f 5)" 5000
    between 0.9 "$(awk -F , 'NR == 3 { print 1000 * $6 / $5 }' csv)" 1.1
}

@test "with no target the whole machine is recorded, kernel included" {
    guest 'start_recording t --rate 200; /work/hot 2; dd if=/dev/zero of=/dev/null bs=1M count=300
        stop_recording'
    guest_fetch t
    fold t
    between 10 "$(weight t.folded '^hot;.*hot_[ab]')" 100000
    between 10 "$(weight t.folded '^dd;.*vfs_read')" 100000
}

@test "--memory gives only what has grown, where probes cannot be guarded" {
    # shellcheck disable=SC2016 # for the guest's shell
    guest 'spawn /work/ballast 1 8 >held; target=$PID; start_recording t --memory --pid $target
        touch grow; eventually has_said grown held $target; stop_recording'
    guest_fetch t
    contains "$(verdict t '.problems[] | select(.code == "memory-no-probes") | .cause')" 'too slowly'
    fold t
    between 6000000 "$(weight t.folded ';main')" 9000000
}
