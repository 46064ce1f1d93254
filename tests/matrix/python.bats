#!/usr/bin/env bats
# CPython's reader on each version, and on real work.
# shellcheck disable=SC2016 # for awk

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/calltree
load ../helpers/servers
load ../helpers/python

WEB=$TEST_CACHE/python-web/bin

# on_each_python COMMAND...: each has a folder of its own, and ends before the next begins.
on_each_python() {
    local version
    for version in ${PYTHONS-debian 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t}; do
        echo "Python $version"
        use_python "$version"
        cd "$(mktemp -d "$BATS_TEST_TMPDIR/python$version.XXXX")" || return
        "$@"
        containers_teardown
        common_teardown
    done
}

check_tree() {
    record_python tree 3000
    has_python_tree t 3
    between 97 "$(verdict t .whole_stack_percent)" 100
    report_tree t
    fold t --lines
    between 15 "$(share t.folded "tree.py:$(grep -n 'sorted((' "$TREE_PY" | cut -d: -f1);")" 25
}

report_tree() {
    echo "# $("$PY" -V): $(share "$1.paths" '^<module>;forever;tree.*;spin ')% right," \
        "the 40% function at $(share "$1.paths" größe)%" >&3
}

@test "a known tree, its split and its lines" { on_each_python check_tree; }

check_threads() {
    record_python threads 1500
    has_call_tree t 0 '_bootstrap;_bootstrap_inner;run;(left|right)(;spin)?'
    between 10 "$(share t.paths left)" 90
    "$PY" -c 'import greenlet' 2>/dev/null || return 0
    record_python greenlets 1500
    has_call_tree t 3 'ping;spin=75' 'pong;spin=25' 'p[io]ng'
}

@test "threads and greenlets" { on_each_python check_threads; }

# Before 3.11 so many native frames do not fit the snapshot, but Python's own are all there.
check_deep() {
    record_python deep 300
    has_call_tree t 0 '<module>;forever;deep(;descend)*(;spin)?'
    [ "$(awk '/spin/ { print gsub(/descend/, "") }' t.paths | sort -u)" = 501 ]
}

@test "recursion 500 deep" { on_each_python check_deep; }

check_waits() {
    record_python waits 600 --off-cpu
    has_python_waits t
}

@test "waits, and the GIL" { PYTHONS='debian 3.9 3.10 3.12 3.14' on_each_python check_waits; }

check_container() {
    record_in_default_container t "$1" 7000 "$PY" "$TREE_PY" tree
    python_paths t
    has_python_tree t 6
    report_tree t
}

@test "in a default container, as root" {
    need_containers
    PYTHONS=${PYTHONS-debian 3.9 3.14t} on_each_python check_container 0
}

@test "in a default container, as uid 1000" {
    need_containers
    PYTHONS=${PYTHONS-debian 3.10 3.13} on_each_python check_container 1000
}

@test "with BPF and PERFMON in a container's pid namespace, and from outside it" {
    need_containers
    use_python debian
    CONTAINER_WITH=(--cap-add 'BPF,PERFMON' --seccomp none)
    record_in_default_container t 0 2000 "$PY" "$TREE_PY" tree
    [ "$(verdict t .recorder)" = builtin ]
    python_paths t
    has_python_tree t 3
    record_pid u "$CONTAINER_PID" 2000
    python_paths u
    has_python_tree u 3
}

@test "embedded in another program, from a shared library" {
    use_python 3.12
    local prefix=${PY%/bin/*}
    cc -pthread -o host "$ROOT/tests/workloads/pyhost.c" "$prefix/lib/libpython3.12.so.1.0" \
        "-Wl,-rpath,$prefix/lib"
    PYTHONHOME=$prefix PY=$PWD/host record_python tree 2000
    has_python_tree t 3
    between 97 "$(share t.folded 'host_thread;.*py::tree:')" 100
}

start_shop() {
    use_python -web
    local port
    port=$(free_port)
    PYTHONDONTWRITEBYTECODE=1 spawn "$WEB/gunicorn" --workers "$1" --bind "127.0.0.1:$port" \
        --chdir "$ROOT/tests/workloads" "${@:2}" shop:app 2>gunicorn.log
    MASTER=$PID
    wait_until grep -q Booting gunicorn.log
    spawn_ready "$PY" "$ROOT/tests/workloads/shop.py" "http://127.0.0.1:$port/"
    WORKER=$(pgrep -n -P "$MASTER")
}

@test "gunicorn's workers, by the master's pid, and those that replace them" {
    start_shop 2
    start_recording t --pid "$MASTER"
    wait_for_cpu "$WORKER" 1000
    kill "$WORKER"
    wait_until is_gone "$WORKER"
    wait_until has_children "$MASTER" 2
    wait_for_cpu "$(pgrep -n -P "$MASTER")" 1500
    stop_recording
    fold t
    local read
    read=$(share t.folded 'py::<module>:[^;]*gunicorn;.*py::Arbiter.spawn_worker:')
    echo "# $read% have their script stack" >&3
    between 95 "$read" 100
    between 0 "$(share t.folded 'py::\[unknown\]')" 2
    between 30 "$(share t.folded 'py::Flask.wsgi_app:.*py::page:')" 100
}

has_children() { (($(pgrep -c -P "$1") >= $2)); }

# self_shares FILE: each function's percentage, from folded stacks whose frames are bare names.
self_shares() {
    awk '{ leaf = $1; sub(/.*;/, "", leaf); sum[leaf] += $2; all += $2 }
        END { for (leaf in sum) print leaf, 100 * sum[leaf] / all }' "$1" | sort
}

@test "the hot functions of a Flask page agree with py-spy's" {
    start_shop 1
    record_pid t "$WORKER" 4000
    python_paths t
    "$WEB/py-spy" record --pid "$WORKER" --duration "${SPY_SECONDS-20}" --rate 250 --format raw \
        --output spy.raw >/dev/null
    sed 's/ ([^;]*)//g' spy.raw | grep ';page[; ]' >spy.paths
    grep ';page[; ]' t.paths >page.paths
    join -a 1 -a 2 -e 0 -o 0,1.2,2.2 <(self_shares page.paths) <(self_shares spy.paths) |
        sort -k2 -rn >both
    head -n 5 both | sed 's/^/# /' >&3
    [ "$(awk '$2 >= 5 && $3 >= 5' both | wc -l)" -ge 3 ]
    [ -z "$(awk '$2 - $3 > 3 || $3 - $2 > 3' both | tee /dev/stderr)" ]
}

@test "a NumPy call shows its Python caller, and then the C function" {
    use_python -web
    spawn_ready "$PY" -c 'if 1:
        import numpy
        values = numpy.random.rand(1 << 18)
        def waves(): numpy.sin(values)
        print("ready", flush=True)
        while True: waves()'
    record_pid t "$PID" 600
    fold t --frames script
    between 90 "$(share t.folded 'py::waves:<string>;ufunc_generic[^;]*;.*DOUBLE_sin')" 100
}
