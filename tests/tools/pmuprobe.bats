#!/usr/bin/env bats
# Names and encodings. Another machine's PMUs are a sysfs tree, which stock perf reads too.

load ../helpers/common
load ../helpers/sysfs

setup_file() {
    local machine
    for machine in xeon hybrid amd big_little; do
        "sysfs_$machine" "$BATS_FILE_TMPDIR/$machine"
    done
}

# cell COLUMN PMUPROBE_ARG...: that column of each row, on one line.
cell() { pmuprobe "${@:2}" | cut -f "$1" | paste -sd ' '; }

# parts MACHINE EVENT: TYPE:CONFIG:CONFIG1 for each PMU that it is opened on.
parts() {
    pmuprobe --root "$BATS_FILE_TMPDIR/$1" --json check "$2" |
        jq -r '[.[0].parts[] | "\(.type):\(.config):\(.config1)"] | join(" ")'
}

# The same for the first event that stock perf would open.
perf_part() {
    SYSFS_PATH=$BATS_FILE_TMPDIR/$1/sys perf stat -vv --no-inherit -e "$2" true 2>&1 | awk '
        BEGIN { type = 0; config = config1 = "0x0" }
        $1 == "type" { type = $2 }
        $1 == "config" { config = $2 }
        /config1 }/ { config1 = $NF }
        /^sys_perf_event_open/ { print type ":" config ":" config1; exit }'
}

need_x86() { [ "$(uname -m)" = x86_64 ] || skip "libpfm4 has Intel's tables only on x86"; }

need_events() {
    pmuprobe check cpu-clock >/dev/null || skip "this user may not open perf events"
}

@test "check prints four columns, and exits 0 only if every event is ok" {
    need_events
    run -0 pmuprobe check cpu-clock,page-faults
    [[ ${lines[0]} == $'cpu-clock\tok\tcpu-clock'* && ${lines[1]} == $'page-faults\tok\tpage-faults'* ]]
    run -1 pmuprobe check cpu-clock no-such-event
    [ "$(awk -F '\t' '{ print NF, $2 }' <<<"$output")" = $'4 ok\n4 unknown-event' ]
}

@test "a typo gets the nearest names" {
    local pair
    for pair in cyclse=cycles TSCC=TSC LLC_MISES=LLC_MISSES RAPL_ENERGY_PGK=RAPL_ENERGY_PKG \
        CPU_CLK_THREAD_UNHALTED:REF_PP=CPU_CLK_THREAD_UNHALTED:REF_P \
        power/energy-pkgg/=power/energy-pkg/; do
        run -1 pmuprobe --root "$BATS_FILE_TMPDIR/xeon" check "${pair%=*}"
        contains "$output" $'\tunknown-event\t'
        contains "$output" "did you mean '${pair#*=}'"
    done
}

@test "a malformed name is refused, and stays one line of text" {
    local name
    for name in cpu/ / cpu/event=/ cpu/event=0x100/ cpu/umask=x/ r r12345678901234567 mem: :u \
        cycles/period/ $'a\tb\n\e[31m' "$(printf %02000d 1)"; do
        run -1 pmuprobe --root "$BATS_FILE_TMPDIR/xeon" check "$name"
        [ "${#lines[@]}" = 1 ]
        [ "$(cut -f 2 <<<"$output")" = unknown-event ]
    done
}

@test "libpfm4's names for MSR and RAPL events resolve through sysfs, in any letter case" {
    need jq
    [ "$(cell 3 --root "$BATS_FILE_TMPDIR/xeon" check TSC aperf Mperf MSR/TSC/)" = \
        "msr/tsc/ msr/aperf/ msr/mperf/ msr/tsc/" ]
    [ "$(parts xeon APERF)" = 109:0x1:0x0 ]
    [ "$(parts xeon RAPL_ENERGY_PKG)" = 123:0x2:0x0 ]
    [ "$(parts xeon rapl::rapl_energy_dram)" = 123:0x3:0x0 ]
    pmuprobe --root "$BATS_FILE_TMPDIR/xeon" --json check RAPL_ENERGY_PKG | jq -e '.[0] |
        .count_only and .per_package and .unit == "Joules" and .scale == pow(2; -32)
        and .parts[0].cpus == [0, 4]'
}

@test "list --pmu rapl shows what that PMU has, marked, and nothing else" {
    run -0 pmuprobe --root "$BATS_FILE_TMPDIR/xeon" list --pmu rapl
    [ "$(cut -f 3 <<<"$output" | sort -u | xargs)" = \
        "power/energy-cores/ power/energy-pkg/ power/energy-ram/" ]
    contains "$output" RAPL_ENERGY_PKG
    [ "$(grep -c 'count-only; per-package; in Joules' <<<"$output")" = "${#lines[@]}" ]

    run -1 pmuprobe --root "$BATS_FILE_TMPDIR/amd" list --pmu rapl
    contains "$output" no-pmu
}

@test "an event of another machine's tree is never ok" {
    [ "$(cell 2 --root "$BATS_FILE_TMPDIR/xeon" check TSC RAPL_ENERGY_PKG)" = "no-pmu no-pmu" ]
}

@test "Intel's architectural events have the manual's codes" {
    local names=(INSTRUCTIONS_RETIRED llc_misses CPU_CLK_THREAD_UNHALTED:REF_P R00C0)
    [ "$(cell 3 --root "$BATS_FILE_TMPDIR/xeon" check "${names[@]}")" = "r00c0 r412e r013c r00c0" ]
    need_x86
    [ "$(LIBPFM_FORCE_PMU=skl cell 3 check "${names[@]}")" = "r00c0 r412e r013c r00c0" ]
}

@test "a forced PMU encodes masks and modifiers, and hides no generic event" {
    need_x86
    export LIBPFM_FORCE_PMU=skl
    [ "$(cell 3 --root "$BATS_FILE_TMPDIR/xeon" check mem_load_retired.l3_miss \
        UOPS_ISSUED:ANY:c=1:i=1 skl::BR_MISP_RETIRED:ALL_BRANCHES:u cycles)" = \
        "r20d1 r180010e r00c5:u cycles" ]
}

@test "another processor's event is absent, not misspelled" {
    need_x86
    run -1 pmuprobe check GLOBAL_POWER_EVENTS:RUNNING
    contains "$output" $'\tno-pmu\t'
    contains "$output" Pentium4
}

@test "stock perf takes each encoding, and opens the same event" {
    need perf jq
    need_events
    local entry machine name ours
    for entry in xeon:TSC xeon:RAPL_ENERGY_CORES xeon:LLC_MISSES xeon:mem-loads xeon:LLC-misses \
        xeon:CPU/MEM-LOADS,LDLAT=30/ xeon:cpu/event=0xe,umask=1,inv,cmask=1/u xeon:cpu/r00c0/ \
        xeon:Branches:U xeon:dtlb-store-misses xeon:cycles/period=1000/ xeon:PERF_COUNT_SW_TASK_CLOCK \
        amd:cpu/event=0x28f,umask=3/; do
        machine=${entry%%:*} name=${entry#*:}
        ours=$(cell 3 --root "$BATS_FILE_TMPDIR/$machine" check "$name")
        echo "$name is $ours"
        [ "$(parts "$machine" "$name")" = "$(perf_part "$machine" "$ours")" ]
    done
    [ "$(parts amd cpu/event=0x28f,umask=3/)" = 4:0x20000038f:0x0 ]
}

@test "on a hybrid CPU an event covers both kinds of core, unless one is named" {
    need jq
    # The PMU's type stands in the upper half of a generic event's config.
    [ "$(parts hybrid instructions)" = "0:0x6e00000001:0x0 0:0x400000001:0x0" ]
    [ "$(parts hybrid LLC_MISSES)" = "110:0x412e:0x0 4:0x412e:0x0" ]
    [ "$(parts hybrid cpu_atom/event=0xc0/)" = 110:0xc0:0x0 ]
    [ "$(parts hybrid slots)" = 4:0x400:0x0 ]
    [ "$(parts big_little cycles)" = "108:0x11:0x0 109:0x11:0x0" ]
    pmuprobe --root "$BATS_FILE_TMPDIR/hybrid" --json check cycles |
        jq -e '[.[0].parts[].cpus] == [[4, 5, 6, 7], [0, 1, 2, 3]]'
}

@test "an uncore event covers every box" {
    need jq
    [ "$(parts xeon uncore_imc/cas_count_read/)" = "114:0x304:0x0 115:0x304:0x0" ]
}

@test "a tracepoint has tracefs's id, and looking for it mounts nothing" {
    need_root
    need jq unshare
    unshare -m bash -ec '
        umount -a -l -t tracefs
        pmuprobe check sched:sched_switch >without || :
        cp /proc/mounts mounts
        mount -t tracefs nodev /sys/kernel/tracing
        cat /sys/kernel/tracing/events/sched/sched_switch/id >id
        pmuprobe --json check SCHED:Sched_Switch sched:sched_swich >with || :'
    [ "$(cut -f 2 without)" = no-tracefs ]
    lacks "$(<mounts)" tracefs
    jq -e --arg id "$(printf %#x "$(<id)")" '.[0].status == "ok" and .[0].parts[0].config == $id
        and .[0].encoding == "sched:sched_switch" and (.[1].fix | contains("sched:sched_switch"))' with
}

@test "pick takes cycles just where stock perf gets samples of it" {
    need perf
    need_events
    local expected=cpu-clock
    if perf record -q -e cycles -o cycles.data "$(workload hot.c)" 0.1 &&
        perf script -i cycles.data -F event | grep -q cycles; then
        expected=cycles
    fi
    run -0 --separate-stderr pmuprobe pick cycles cpu-clock
    [ "${output%:u}" = "$expected" ]
}

@test "pick passes over an event that gives no sample, and fails if none does" {
    need_events
    run -0 --separate-stderr pmuprobe pick TSC dummy task-clock
    [ "${output%:u}" = task-clock ]
    run -1 --separate-stderr pmuprobe pick dummy
    [ -z "$output" ]
    contains "$stderr" no-samples
}

@test "list shows only what works, and --all says why the rest does not" {
    need_events
    run -0 pmuprobe list --pmu software
    [ "$(cut -f 2 <<<"$output" | sort -u)" = ok ]
    contains "$output" cpu-clock
    run -0 pmuprobe --root "$BATS_FILE_TMPDIR/amd" list --all 'rapl_*_pkg'
    [ "$(cut -f 1,2 <<<"$output")" = $'RAPL_ENERGY_PKG\tno-pmu' ]
}

@test "misuse exits 2, and a missing root 1" {
    run -2 pmuprobe
    run -2 pmuprobe check
    run -2 pmuprobe check cycles,
    run -2 pmuprobe pick --all cycles
    run -1 pmuprobe --root missing list
    contains "$output" "cannot read 'missing'"
}
