# CPython, and what tests/workloads/tree.py should give. Load it after helpers/calltree.

TREE_PY=$ROOT/tests/workloads/tree.py

# use_python debian|VERSION: sets PY. 3.13 is that of every test; "t" is for free-threaded.
use_python() {
    case $1 in
    debian) PY=/usr/bin/python3 ;;
    3.13) PY=$TEST_CACHE/python/bin/python3 ;;
    *) PY=$TEST_CACHE/python$1/bin/python3 ;;
    esac
    [ -x "$PY" ] || lacking "Python $1 is not installed"
}

# python_paths NAME [OPTION]...: functions without their classes, and the wait for the GIL as GIL.
python_paths() {
    call_paths "$1" '^(?:py::(?:[^:]*\.)?|\[waiting for the )([^.:]+?)(?::|\]$)' "${@:2}"
}

# record_python MODE CPU_MS [OPTION]...: leaves t.trace.zip and t.paths.
record_python() {
    spawn_ready "$PY" "$TREE_PY" "$1"
    record_pid t "$PID" "$2" --force "${@:3}"
    kill -KILL -- "-$PID"
    python_paths t
}

# has_python_tree NAME POINTS
has_python_tree() {
    local top='<module>;forever;tree'
    has_call_tree "$1" "$2" "$top;__init__;spin=10" "$top;größe;spin=40" "$top;numbers;spin=20" \
        "$top;by_key;spin=20" "$top;drive;outer;inner;spin=10" "$top"
}

# has_python_waits NAME: each thread of the mode "waits" is under its function, and only those that
# compete for the GIL wait for it.
has_python_waits() {
    local thread='_bootstrap;_bootstrap_inner;run'
    has_call_tree "$1" 0 '<module>;forever;waits;idle' "$thread;listen" "$thread;doze(;GIL)?" \
        "$thread;(left|right);spin(;GIL)?" || return
    between 15 "$(share "$1.paths" ';listen [0-9]')" 45 &&
        between 15 "$(share "$1.paths" ';idle [0-9]')" 45 &&
        between 3 "$(share "$1.paths" ';spin;GIL')" 45
}
