# Runs workloads in cgroups of the test's own, so that sampling by CPU sees nothing else. Load it
# after common.
# shellcheck disable=SC2034 # the suites read these

OWN_GROUPS=()
# shellcheck disable=SC2016 # for the inner shell
ENTER_GROUP=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"')
# A command behind this may sample its own user's threads, and no whole CPU.
WITHOUT_PERFMON=(setpriv --bounding-set '-perfmon,-sys_admin')

# own_group: sets GROUP, and IN_GROUP to the words that run a command in it.
own_group() {
    make_cgroup
    OWN_GROUPS+=("$GROUP")
    IN_GROUP=("${ENTER_GROUP[@]}" "$GROUP")
}

# group_ms: the CPU time of $GROUP.
group_ms() { awk '$1 == "usage_usec" { printf "%d\n", $2 / 1000 }' "$GROUP/cpu.stat"; }

group_has_used() { (($(group_ms) >= $1)); }

wait_for_group() { wait_until group_has_used $(($(group_ms) + $1)); }

remove_group() {
    xargs -r kill -KILL <"$1/cgroup.procs" 2>/dev/null
    rmdir "$1" 2>/dev/null
}

groups_teardown() {
    local group
    for group in "${OWN_GROUPS[@]}"; do wait_until remove_group "$group"; done
}

teardown() {
    common_teardown
    groups_teardown
}
