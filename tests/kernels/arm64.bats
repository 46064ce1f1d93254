#!/usr/bin/env bats
# The arm64 build, and hardware counters on the PMU that qemu emulates.
# shellcheck disable=SC2016 # for the guest's shell

load ../helpers/common
load ../helpers/collect
load guest

setup_file() { guest_boot arm64; }

@test "the release is static for both architectures, with checksums and notices, in under 8 MB" {
    local DIST=$ROOT/dist
    (cd "$DIST" && sha256sum -c SHA256SUMS)
    (($(wc -c <"$DIST/install.sh") < 8000000))
    for pair in x86_64:X86-64 aarch64:AArch64; do
        tar -xzf "$DIST"/*-"${pair%:*}".tar.gz
        cd perfpipe-*-"${pair%:*}"
        run readelf -hl bin/perfpipe
        contains "$output" "${pair#*:}"
        lacks "$output" INTERP
        for tool in "$ROOT"/tools/*/main.c; do
            [ "bin/$(basename "${tool%/*}")" -ef bin/perfpipe ]
        done
        for library in elfutils libbpf libpfm4 libzstd zlib glibc 'LESSER GENERAL PUBLIC'; do
            grep -q "$library" NOTICES
        done
        cd "$BATS_TEST_TMPDIR"
    done
}

@test "arm64: the installed build does the main job with perf" {
    [[ $(guest 'uname -rm') == *aarch64 ]]
    main_job_with perf
}

@test "arm64: the installed build does the main job with the builtin recorder" {
    main_job_with builtin
}

@test "arm64: the BPF program loads, and finds the function that waits" {
    off_cpu_with_bpf
}

@test "cycles is picked, and libpfm4's and sysfs's names run" {
    [ "$(guest 'pmuprobe pick cycles cpu-clock')" = cycles ]
    run -0 guest 'pmuprobe check CPU_CYCLES arm_ac57::cpu_cycles:u r0011'
    [ "$(cut -f 3 <<<"$output" | xargs)" = "cycles r0011:u r0011" ]
    run -1 guest 'pmuprobe check LLC-prefetches'
    contains "$output" $'\tunsupported\t'
    [ "$(guest 'collect doctor --json' | jq -r .event)" = cycles ]
}

@test "held counters are busy, the holder is named and stays, and cpu-clock is recorded" {
    local holder
    holder=$(guest 'hold counters; echo $HOLDER')
    run -1 guest 'pmuprobe check cycles'
    contains "$output" $'cycles\tbusy\t'
    contains "$output" "hog (pid $holder,"

    guest 'record_hot t'
    guest_fetch t
    contains "$(<t.err)" "hog (pid $holder,"
    is_good t 6
    [ "$(verdict t .event)" = cpu-clock ]
    contains "$(verdict t '.problems[] | select(.code == "busy").cause')" "hog (pid $holder,"
    guest "! is_gone $holder"
}

@test "counters that are taken during a recording show in its verdict" {
    guest 'spawn /work/hot 1000; hot=$PID; start_recording t --pid $hot; wait_for_cpu $hot 500
        hold counters; wait_for_cpu $hot 500; stop_recording'
    guest_fetch t
    [ "$(verdict t .event)" = cycles ]
    run verdict t '.problems[] | select(.code == "busy").cause'
    contains "$output" "counters were lost"
    contains "$output" "hog (pid"
}

@test "pmustat scales and flags events that share the counters" {
    # The PMU has seven at most, and qemu counts a cycle each nanosecond.
    local events
    events=task-clock$(printf ',cycles%.0s' {1..14})
    run -0 guest "spawn /work/hot 1000; pmustat --pid \$PID --event $events --duration 1 >csv"
    contains "$output" multiplexed
    guest 'tail -n 1 csv' >csv
    contains "$(<csv)" e+0
    between 0.7 "$(awk -F , '{ print $6 / 1e6 / $5 }' csv)" 1.3
}

@test "a fifth breakpoint is busy" {
    run -1 guest 'hold breakpoints; pmuprobe check mem:0x1000/8:w'
    contains "$output" $'\tbusy\t'
    contains "$output" "hog (pid"
}
