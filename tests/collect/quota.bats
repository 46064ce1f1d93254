#!/usr/bin/env bats
# A CPU quota that holds the target back, on whichever cgroup version has the controller here.

load ../helpers/common
load ../helpers/collect
load ../helpers/groups

# make_quota MICROSECONDS: of each 100 ms. Sets GROUP.
make_quota() {
    need_root
    local v1
    v1=$(findmnt -n -o TARGET -t cgroup -O cpu | head -n 1)
    GROUP=${v1:-$(findmnt -n -o TARGET -t cgroup2 | head -n 1)}/perfpipe-test-$$
    mkdir "$GROUP" || skip "there is no writable cgroup"
    OWN_GROUPS+=("$GROUP")
    [ -n "$v1" ] || [ -e "$GROUP/cpu.max" ] || skip "there is no cpu controller"
    echo "$1" >"$GROUP/$([ -n "$v1" ] && echo cpu.cfs_quota_us || echo cpu.max)"
}

throttled_periods() { awk '$1 == "nr_throttled" { print $2 }' "$GROUP/cpu.stat"; }
was_throttled() { (($(throttled_periods) >= $1)); }

@test "a throttled target gets cpu-quota, with the kernel's counts and the times" {
    make_quota 3000
    spawn "${ENTER_GROUP[@]}" "$GROUP" "$(workload hot.c)" 600
    wait_until was_throttled 2
    local before
    before=$(throttled_periods)
    start_recording t --pid "$PID"
    wait_until was_throttled $(($(throttled_periods) + 8))
    stop_recording
    contains "$(verdict t '.problems[] | select(.code == "cpu-quota") | .cause')" '0.03 cores'
    between 8 "$(verdict t .cpu_quota.throttled_periods)" $(($(throttled_periods) - before))
    between 0.3 "$(verdict t '[.cpu_quota.throttled_during[] | .[1] - .[0]] | add')" 600
}

@test "a target inside its quota does not" {
    make_quota 200000
    spawn "${ENTER_GROUP[@]}" "$GROUP" "$(workload hot.c)" 600
    wait_for_cpu "$PID" 20
    record_pid t "$PID" 300
    lacks "$(verdict t '.problems[].code')" cpu-quota
    [ "$(verdict t '.cpu_quota | [.cores, .throttled_periods] | join(" ")')" = '2 0' ]
}
