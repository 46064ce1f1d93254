#!/usr/bin/env bats
# Whole stacks with no frame pointers, and none that is invented.

load ../helpers/common
load ../helpers/collect
load ../helpers/runtimes
load ../helpers/jit
load ../helpers/binaries

bare() { workload "$1" -fomit-frame-pointer -fno-builtin "${@:2}"; }

# attach NAME MS [OPTION]... -- COMMAND...: records it once it is under way, into NAME.folded.
attach() {
    local name=$1 length=$2 options=()
    shift 2
    while [ "$1" != -- ]; do
        options+=("$1")
        shift
    done
    WARM_MS=50 warm_up "${@:2}"
    record_pid "$name" "$PID" "$length" --force "${options[@]}"
    kill -KILL "$PID"
    fold "$name"
}

is_whole() { between "$2" "$(verdict "$1" .whole_stack_percent)" 100; }

@test "C is whole through qsort, a signal handler, the vdso and threads, with either recorder" {
    local recorder
    for recorder in perf builtin; do
        attach t 1500 --recorder "$recorder" -- "$(bare stacks.c)" 600 qsort signal vdso alloca
        is_whole t 99
        between 99 "$(share t.folded ';main;repeat;in_qsort;.*qsort.*;compare' ';compare')" 100
        between 99 "$(share t.folded ';repeat;in_signal;.*raise;.*;handler;spin' ';handler;spin')" 100
        between 99 "$(share t.folded ';repeat;in_alloca;realigned' ';realigned')" 100
        between 99 "$(share t.folded ';repeat;.*clock_gettime' 'clock_gettime')" 100
    done
}

@test "C++ is whole through std::sort and exceptions, with either recorder" {
    local recorder
    for recorder in perf builtin; do
        attach t 1000 --recorder "$recorder" -- "$(bare shapes.cc)" 600
        is_whole t 99
        between 99 "$(share t.folded ';main;sort_by_area;.*Square::area' 'Square::area')" 100
    done
}

has_sampled_a_stub() {
    attach t 400 --rate 10000 --event cpu-clock -- "$1" 600 plt && grep -q 'toascii@plt' t.folded
}

@test "a PLT stub is named and crossed, however the program was linked" {
    local flag
    for flag in -Wl,-z,lazy -Wl,-z,now -no-pie; do
        wait_until has_sampled_a_stub "$(bare stacks.c "$flag")"
        [ "$(share t.folded ';main;repeat;in_plt;toascii@plt' 'toascii@plt')" = 100 ]
    done
}

@test "every frame is one that libdwfl finds" {
    need perf
    make -s -C "$ROOT" build/native/oracles/dwfl
    WARM_MS=50 warm_up "$(bare stacks.c)" 600 qsort signal vdso alloca plt
    perfrec --pid "$PID" --stacks dwarf --duration 1 >builtin.data
    perf record -q -o - -e cpu-clock -F 1000 --call-graph dwarf -p "$PID" -- sleep 1 >perf.data
    local data
    for data in builtin.data perf.data; do
        idinject "$data" | stackwalk >walked
        run -0 --separate-stderr "$ROOT/build/native/oracles/dwfl" "$data" walked
        between 100 "${output% *}" 100000
        [ "${output#* }" = 0 ]
    done
}

@test "a frame-pointer stack of 100 frames and 100 KB is whole with the builtin recorder" {
    attach t 500 --recorder builtin -- "$(workload stacks.c)" 600 deep
    is_whole t 99
    between 95 "$(share t.folded ";main;repeat;in_deep;$(printf 'descend;%.0s' {1..100})spin")" 100
}

@test "without frame pointers that stack is cut, counted as broken, and given its remedy" {
    attach t 300 --recorder builtin -- "$(bare stacks.c)" 600 deep
    between 0 "$(verdict t .whole_stack_percent)" 5
    between 95 "$(share t.folded '^stacks;(descend;)+spin')" 100
    contains "$(verdict t '.problems[] | select(.code == "deep-stacks") | .fix')" -fno-omit-frame-pointer
}

@test "a program with no unwind tables and no frame pointers is walked from its instructions" {
    attach t 600 -- "$(bare stacks.c -fno-asynchronous-unwind-tables -g0)" 600 qsort
    is_whole t 99
    between 99 "$(share t.folded ';main;repeat;in_qsort;.*qsort.*;compare' ';compare')" 100
}

@test "rows that are worked out from instructions agree with the compiler's" {
    [ "$(uname -m)" = x86_64 ] || skip "only x86-64 instructions are followed"
    make -s -C "$ROOT" build/native/oracles/inferred
    objdump -d --no-show-raw-insn -j .text "$ROOT/bin/stackwalk" | awk '
        /^ *[0-9a-f]+:/ && !/nop|xchg +%ax/ { sub(/:/, "", $1); print $1, after; after = $2 == "call" }' >places
    run -0 --separate-stderr "$ROOT/build/native/oracles/inferred" "$ROOT/bin/stackwalk" <places
    local agree differ none
    read -r agree differ none <<<"$output"
    ((agree > 10 * none && agree > 200 * differ))
}

@test "a garbage stack ends that walk alone, with no invented frame" {
    attach t 800 --recorder builtin -- "$(workload stacks.c)" 600 qsort garbage
    between 99 "$(share t.folded '^stacks;scribble;spin' 'scribble;spin')" 100
    between 99 "$(share t.folded ';main;.*;compare' ';compare')" 100
    local broken
    broken=$(share t.folded 'scribble')
    between "$((98 - ${broken%.*}))" "$(verdict t .whole_stack_percent)" "$((101 - ${broken%.*}))"
}

@test "corrupt unwind tables end each walk in that module, and are counted as broken" {
    cp "$(bare stacks.c -g0)" stacks
    local offset size
    read -r offset size < <(readelf -SW stacks | sed -n 's/.* \.eh_frame  *[A-Z_0-9]*  *[0-9a-f]* //p' | cut -d ' ' -f 1,2)
    # An instruction that DWARF does not define, in place of each frame's first.
    need python3
    python3 - "$offset" "$size" <<'END'
import struct, sys
start, size = (int(word, 16) for word in sys.argv[1:])
data, at = bytearray(open("stacks", "rb").read()), start
while at < start + size and (length := struct.unpack_from("<I", data, at)[0]):
    if struct.unpack_from("<I", data, at + 4)[0]:
        data[at + 17] = 0x3F
    at += 4 + length
open("stacks", "wb").write(data)
END
    attach t 300 --recorder builtin -- ./stacks 600 qsort
    between 0 "$(verdict t .whole_stack_percent)" 1
    # Not named_percent, which depends on whether libc's debug file is installed.
    [ "$(weight t.folded '\[(stacks|unknown)\] ')" = 0 ]
    contains "$(verdict t '.problems[] | select(.code == "broken-stacks") | .cause')" stacks
}

@test "a fiber's stack ends at the fiber's start" {
    attach t 300 -- "$(bare stacks.c)" 600 fiber
    between 95 "$(share t.folded '^stacks;[^;]*;fiber;spin')" 100
}

@test ".NET's stacks reach Main, with either recorder" {
    hot_dotnet
    local recorder
    for recorder in perf builtin; do
        warm_up "${HOT[@]}"
        record_pid t "$PID" 800 --force --recorder "$recorder"
        kill -KILL "$PID"
        fold t
        between 95 "$(share t.folded '::Main\(')" 100
    done
}

@test "Python's stacks reach its main, with either recorder" {
    need_python
    local recorder
    for recorder in perf builtin; do
        PYTHON_PERF_JIT_SUPPORT=1 warm_up "$PYTHON" "$ROOT/tests/workloads/hot.py" 600
        record_pid t "$PID" 800 --force --recorder "$recorder"
        kill -KILL "$PID"
        fold t
        between 95 "$(share t.folded ';py::main:')" 100
    done
}
