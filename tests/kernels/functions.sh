# For the scripts that run in a guest.

# eventually COMMAND...: the host has the time limit.
eventually() {
    until "$@"; do
        usleep 50000
    done
}

# spawn COMMAND...: in a process group of its own, until the test ends. Sets PID.
spawn() {
    setsid "$@" &
    PID=$!
    echo "$PID" >>/tmp/spawned
}

is_gone() { [ ! -e "/proc/$1" ] || grep -qs '^State:.Z' "/proc/$1/status"; }
has_said() { grep -qs "^$1" "$2" || is_gone "$3"; }

# hold counters|rings|breakpoints: sets HOLDER.
hold() {
    : >held
    spawn /work/hog "$1" >held
    HOLDER=$PID
    eventually has_said held held "$HOLDER"
}

ticks() { awk '{ print $14 + $15 }' "/proc/$1/stat"; }
has_ticks() { [ "$(ticks "$1")" -ge "$2" ]; }

# wait_for_cpu PID MS
wait_for_cpu() {
    set -- "$1" $(($(ticks "$1") + $2 / 10))
    until has_ticks "$@"; do
        usleep 250000
    done
}

# start_recording NAME ARG...: returns at the `recording` line. The messages go to NAME.err.
start_recording() {
    RECORDING=$1
    spawn collect start "$@" 2>"$1.err"
    COLLECT_PID=$PID
    eventually has_said recording "$1.err" "$COLLECT_PID"
}

# Ctrl-C.
stop_recording() {
    kill -INT "-$COLLECT_PID" || :
    wait "$COLLECT_PID" || { cat "$RECORDING.err" && false; }
}

# record_hot NAME [OPTION]...: the main job.
record_hot() {
    spawn /work/hot 1000
    hot_pid=$PID
    start_recording "$@" --pid "$hot_pid"
    wait_for_cpu "$hot_pid" 3000
    kill -STOP "$hot_pid"
    stop_recording
}

# as_user SCRIPT: as uid 1000.
as_user() { su user -c "set -e; PATH=$PATH; . /work/functions.sh; $1"; }

# Undoes a test.
reset() {
    while read -r spawned; do
        kill -KILL "-$spawned" 2>/dev/null || :
        eventually is_gone "$spawned"
    done </tmp/spawned
    : >/tmp/spawned
    sysctl -q -p /run/settings
    rm -rf /out/*
}
