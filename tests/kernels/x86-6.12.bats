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

@test "6.12: --locks names the waiter and the holder" {
    locks_with_bpf
}

@test "6.12: under memory.oom.group, a target that is nearly full and grows is never killed" {
    # shellcheck disable=SC2016 # for the guest's shell
    guest 'group=/sys/fs/cgroup/pod
        echo +memory +cpu >/sys/fs/cgroup/cgroup.subtree_control
        mkdir $group
        echo 128M >$group/memory.max
        echo 1 >$group/memory.oom.group
        echo $$ >$group/cgroup.procs
        spawn /work/ballast 102 121 >held
        target=$PID
        eventually has_said ready held $target
        start_recording t --pid $target
        wait_for_cpu $target 300
        touch grow
        wait $COLLECT_PID || grep "so that the target keeps its memory" t.err || { cat t.err && false; }
        eventually has_said grown held $target
        ! collect start u --pid $target 2>u.err
        grep memory.max u.err
        grep -x "oom_kill 0" $group/memory.events
        grep -x grown held'
    # A guest may be so slow that the target fills its limit before the archive is done.
    guest 'test -e t.trace.zip' || return 0
    guest_fetch t
    contains "$(verdict t '.problems[].code')" budget
    fold t
    between 50 "$(share t.folded ';main;work')" 100
}

@test "6.12: a quota of cgroup v2 that throttles is told, and one that does not is not" {
    # shellcheck disable=SC2016 # for the guest's shell
    guest 'cd /sys/fs/cgroup; echo +cpu >cgroup.subtree_control; mkdir -p limited; cd /out
        spawn /work/hot 1000; hot=$PID; echo $hot >/sys/fs/cgroup/limited/cgroup.procs
        for quota in 20000 200000; do
            echo $quota >/sys/fs/cgroup/limited/cpu.max
            start_recording t$quota --pid $hot --stacks fp --rate 100
            wait_for_cpu $hot 300
            stop_recording
        done'
    guest_fetch t20000
    guest_fetch t200000
    contains "$(verdict t20000 '.problems[] | select(.code == "cpu-quota") | .cause')" '0.2 cores'
    between 50 "$(verdict t20000 '.cpu_quota | 100 * .throttled_periods / .periods')" 100
    lacks "$(verdict t200000 '.problems[].code')" cpu-quota
    [ "$(verdict t200000 .cpu_quota.cores)" = 2 ]
}

@test "6.12: --memory's probes see who allocates" {
    # shellcheck disable=SC2016 # for the guest's shell
    guest 'spawn /work/ballast 1 8 >held; target=$PID
        start_recording t --memory --max-slowdown 100 --pid $target
        touch grow; eventually has_said grown held $target; stop_recording'
    guest_fetch t
    fold t --event held
    between 6000000 "$(weight t.folded ';main')" 9000000
}
