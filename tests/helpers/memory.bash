# Records tests/workloads/keeper.c and its like, which wait for SIGUSR1. Load it after collect.

MIB=1048576

keeper() { workload keeper.c -fomit-frame-pointer; }

# start_waiting COMMAND...: sets PID.
start_waiting() {
    spawn "$@" >said
    wait_until grep -q ready said
}

# shellcheck disable=SC2120 # the suites give another file
let_it_work() {
    kill -USR1 "$PID"
    wait_until grep -qs 'done' "${1:-said}"
}

# record_memory [OPTION]...: m.trace.zip, of the work of $PID.
record_memory() {
    start_recording m --force --memory --pid "$PID" "$@" && let_it_work && stop_recording INT
}

# near VALUE EXPECTED PERCENT
near() { between $(($2 * (100 - $3) / 100)) "$1" $(($2 * (100 + $3) / 100)); }

# bytes_at PID FILE ADDRESS: the first bytes of the code that is there, as the process has them.
bytes_at() {
    local base
    base=$(awk -v file="$2" '$6 == file { sub(/-.*/, "", $1); print $1; exit }' "/proc/$1/maps")
    dd if="/proc/$1/mem" bs=4 count=1 iflag=skip_bytes skip=$((0x$base + 0x$3)) status=none | od -An -tx1
}

# malloc_begins PID
malloc_begins() {
    local libc
    libc=$(awk '$6 ~ /libc.so/ { print $6; exit }' "/proc/$1/maps")
    bytes_at "$1" "$libc" "$(nm -D "$libc" | awk '$3 ~ /^malloc@/ { print $1 }')"
}

# Of 1,000 rounds of `keeper split`.
split_is_right() {
    fold m && between 70 "$(share m.folded 'main;keep_a')" 80 &&
        between 20 "$(share m.folded 'main;keep_b')" 30 &&
        [ "$(weight m.folded churn)" = 0 ] && near "$(weight m.folded)" 40960000 15 || return
    fold m --event allocated && between 86 "$(share m.folded 'main;churn')" 96 &&
        near "$(weight m.folded)" 450560000 15
}
