# For the suites on names. Each test has a pid namespace, mounts and a cgroup of its own, so that no
# other process is in sight.
# Load it after groups.
# shellcheck disable=SC2016,SC2034 # inner shells; the suites read these

setup() {
    common_setup
    own_group
    spawn "${IN_GROUP[@]}" unshare --pid --fork --mount-proc sleep 600
    INIT=$(wait_until pgrep -x -P "$PID" sleep)
    ENTER=(nsenter --target "$INIT" --pid --mount "--wd=$PWD")
    COLLECT_WITH=("${IN_GROUP[@]}" "${ENTER[@]}")
    cp "$(workload hot.c)" worker
}

inside() { "${COLLECT_WITH[@]}" "$@"; }

has_executed() { ! grep -qxE 'nsenter|sh|env|setpriv' "/proc/$1/comm"; }

# serve COMMAND...: sets SERVICE to its pid, and INNER to the one that it has inside.
serve() {
    spawn "${ENTER_GROUP[@]}" "${SERVE_IN:-$GROUP}" "${ENTER[@]}" "$@"
    SERVICE=$(wait_until pgrep -P "$PID")
    wait_until has_executed "$SERVICE"
    INNER=$(awk '$1 == "NSpid:" { print $NF }' "/proc/$SERVICE/status")
}

stop_inside() {
    kill -INT "$(pgrep -P "$COLLECT_PID")"
    await_recording && was_saved
}

# A sample inside execve lists its process twice.
pids_sampled() { verdict t '[.processes[].pid] | unique | join(" ")'; }

# pretend PROGRAM ARG...: a sleeping process with that command line.
pretend() {
    [ -e idle ] || cc -o idle -xc - <<<'int pause(void); int main(void) { return pause(); }'
    cp -n idle "$1"
    serve "./$1" "${@:2}"
}

is_found_as() {
    local name
    for name; do
        [ "$(inside proctarget --process "$name" --pids)" = "$INNER" ] || fail "not as $name" || return
    done
}

# make_container LEAF COMMAND...: a process in a cgroup with that name, below the test's.
make_container() {
    local SERVE_IN=$GROUP/$1
    mkdir "$GROUP/$1"
    OWN_GROUPS=("$GROUP/$1" "${OWN_GROUPS[@]}")
    serve "${@:2}"
}

new_id() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }

# engine_file PATH TEXT: seen only inside.
engine_file() {
    [ -e mounted ] || inside sh -c 'for d in /run /var/lib /var/log; do mount -t tmpfs none $d; done; : >mounted'
    inside sh -c 'mkdir -p "${1%/*}" && echo "$2" >"$1"' - "$@"
}

docker_names() { engine_file "/var/lib/docker/containers/$1/config.v2.json" "{\"Name\": \"/$2\"}"; }

# is_picked_up OPTION...: a service that is restarted stays in the recording, and others stay out.
is_picked_up() {
    cp worker other
    serve ./other 600
    serve ./worker 600
    local first=$INNER
    start_recording t --process worker "$@"
    wait_for_cpu "$SERVICE" 150
    kill -KILL "$SERVICE"
    wait_until is_gone "$SERVICE"
    serve ./worker 600
    wait_for_cpu "$SERVICE" 700
    stop_inside
    [ "$(pids_sampled)" = "$first $INNER" ] || fail "$(pids_sampled): $COLLECT_SAID"
    fold t --process "$INNER"
    between 90 "$(share t.folded ';main;outer;hot_[ab]')" 100
}

counts_pid() { grep -qs "^[0-9.]*,$1," t.trace.partial/extras/counters.csv; }

counts_are_over() { ! tail -n 2 counts.csv | grep -q "$1"; }
counted_ms() { awk -F , -v name="$1" 'index($2, name) == 1 { sum += $5 } END { printf "%d\n", sum }' counts.csv; }
