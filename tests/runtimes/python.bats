#!/usr/bin/env bats
# A running CPython that was started with no option. tests/matrix has other versions and more cases.

load ../helpers/common
load ../helpers/collect
load ../helpers/calltree
load ../helpers/python

setup() {
    common_setup
    need_root
    use_python 3.13
}

line_of() { grep -n -F -- "$1" "$TREE_PY" | head -n 1 | cut -d: -f1; }

@test "Python's functions stand among its native frames, in every view" {
    record_python tree 1500
    has_python_tree t 6
    lacks "$(verdict t '[.problems[].code] | join(" ")')" script-frames
    grep -q ";py::tree:$TREE_PY;.*list_sort.*;py::by_key:$TREE_PY;py::spin:" t.folded
    grep -q ";py::Shape.größe:$TREE_PY;" t.folded

    between 97 "$(share t.folded Py_RunMain)" 100
    fold t --frames script
    [ "$(weight t.folded 'Py_RunMain|list_sort|_PyLong')" = 0 ]
    [[ $(collect view t.trace.zip --brief --limit 1) =~ \ tree.py\ +spin ]]
    contains "$(collect view t.trace.zip --frames all)" Py_RunMain
    contains "$(collect view t.trace.zip --format tree)" 'by_key (tree.py)'

    fold t --lines --frames script
    between 13 "$(share t.folded "tree.py:$(line_of 'sorted((');py::by_key")" 27
    between 60 "$(share t.folded "py::spin:[^;]* tree.py:$(line_of 'x * 31')[ ;]")" 100
}

@test "without BPF, auto takes ptrace and says what that costs; perf events say what they lack" {
    spawn_ready "$PY" "$TREE_PY" tree
    # shellcheck disable=SC2034 # for start_recording
    COLLECT_WITH=(setpriv --bounding-set '-bpf,-sys_admin' --inh-caps '-bpf,-sys_admin')
    record_pid t "$PID" 400 --rate 250
    contains "$COLLECT_SAID" 'using ptrace, so samples are fewer'
    contains "$(verdict t '.problems[] | select(.code == "approximate").fix')" BPF
    python_paths t
    between 80 "$(share t.paths '^<module>;forever;tree')" 100

    record_pid t "$PID" 200 --force --recorder builtin
    contains "$(verdict t '.problems[] | select(.code == "script-frames").fix')" CAP_BPF
}

@test "an unknown version gives native frames and a problem" {
    spawn_ready "$PY" -c 'if 1:
        import ctypes, mmap
        version = ctypes.c_ulong.in_dll(ctypes.pythonapi, "Py_Version")
        page = ctypes.addressof(version) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), mmap.PAGESIZE, 7)
        version.value = 0x036300F0
        print("ready", flush=True)
        while True: pass'
    record_pid t "$PID" 300
    fold t
    [ "$(weight t.folded py::)" = 0 ]
    between 90 "$(share t.folded _PyEval_EvalFrameDefault)" 100
    contains "$(verdict t '.problems[] | select(.code == "script-frames").cause')" 'Python 3.99'
}
