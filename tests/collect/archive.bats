#!/usr/bin/env bats
# The archive's format, and the refusal of archives that are damaged or hostile.

load ../helpers/common
load ../helpers/collect
load ../helpers/archive

SECRET=hunter2-in-the-environment

setup_file() {
    need perf jq unzip
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR common_setup
    # The variable lies at the top of the stack, within reach of each snapshot.
    spawn env -i "TOKEN=$SECRET" "$(workload hot.c)" 600
    local outcome=0
    TOKEN=$SECRET record_pid t "$PID" 400 --stacks dwarf || outcome=1
    common_teardown
    export ARCHIVE=$PWD/t.trace.zip HOT_PID=$PID SAID=$COLLECT_SAID
    return "$outcome"
}

setup() {
    common_setup
    need python3
    mkdir scratch here
    export TMPDIR=$PWD/scratch
}

# is_refused ZIP WORDS: each verb says so, and leaves no file anywhere.
is_refused() {
    local before verb
    before=$(find "$BATS_TEST_TMPDIR" ! -name 'separate-stderr*' | sort)
    for verb in 'collect check' 'collect view --output here/out.folded' 'collect merge'; do
        # shellcheck disable=SC2086 # several words
        run -1 --separate-stderr $verb "$1"
        [ -z "$output" ]
        contains "$stderr" "$2"
        contains "$stderr" 'fix: '
    done
    run -1 tracezip unpack "$1" here/out
    [ "$(find "$BATS_TEST_TMPDIR" ! -name 'separate-stderr*' | sort)" = "$before" ]
}

@test "an archive holds its six parts under NAME.trace, and only its owner may read it" {
    unzip -tq "$ARCHIVE"
    run -0 unzip -Z1 "$ARCHIVE"
    [ "$(cut -d/ -f1,2 <<<"$output" | sort -u | xargs)" = "$(
        printf 't.trace/%s\n' collect.log flamegraph.html manifest.json perf.data perf.data.txt \
            symbols | sort | xargs
    )" ]
    [ "$(stat -c %a "$ARCHIVE")" = 600 ]
}

@test "Python's and busybox's zip readers take it too" {
    need busybox
    python3 -m zipfile -e "$ARCHIVE" python
    mkdir busy
    busybox unzip -q "$ARCHIVE" -d busy
    unzip -q "$ARCHIVE" -d plain
    diff -r plain python
    diff -r plain busy
}

@test "the manifest gives the format, the machine, the recorder, the processes and the verdict" {
    unzip -p "$ARCHIVE" t.trace/manifest.json >manifest
    [ "$(jq -r '[.format, .host, .kernel, .arch] | join(" ")' manifest)" = "1 $(uname -nrm)" ]
    [ "$(jq -r '.processes[] | "\(.pid) \(.name)"' manifest)" = "$HOT_PID hot" ]
    jq -e '(.recorder | test("^(perf|builtin|ptrace)$")) and .event and .containers' manifest
    local same='{samples, lost, named_percent, whole_stack_percent, recorder, event, problems}'
    [ "$(jq ".verdict | $same" manifest)" = "$(collect check "$ARCHIVE" --json | jq "$same")" ]
}

@test "the saved line, the text and stock perf agree on the number of samples" {
    unzip -q "$ARCHIVE"
    local samples
    samples=$(perf script -f -i t.trace/perf.data -F tid -G | wc -l)
    ((samples > 100))
    contains "$SAID" "saved t.trace.zip: $samples samples, "
    [ "$(grep -c '^hot ' t.trace/perf.data.txt)" = "$samples" ]
    [ "$(collect check "$ARCHIVE" --json | jq .samples)" = "$samples" ]
}

@test "its perf.data is in file layout, with walked stacks and no stack memory or environment" {
    unzip -q "$ARCHIVE"
    [ "$(od -An -j8 -N8 -tu8 t.trace/perf.data | xargs)" = 104 ]
    run -0 perf evlist -f -v -i t.trace/perf.data
    contains "$output" CALLCHAIN
    lacks "$output" STACK_USER
    run -1 grep -r "$SECRET" t.trace
}

@test "it takes only the symbols that its samples touch" {
    { hot_text && script_sample hot 77/77 11.0 'idle_loop (/app/libother.so)'; } |
        scriptimport >both.data
    hot_text | scriptimport >hot.data
    [ "$(find "$PERFPIPE_STORE" -name elf | wc -l)" = 2 ]
    tracezip pack --output small.trace.zip hot.data
    [ "$(unzip -Z1 small.trace.zip | grep -c symbols/)" = 1 ]
    rm -r "$PERFPIPE_STORE"
    [ "$(collect view small.trace.zip --format folded | sort)" = $'hot;main;hot_a 3\nhot;main;hot_b 1' ]
}

@test "a stream that still holds stack memory is not packed" {
    perf record -q -N -e cpu-clock:u --call-graph dwarf,512 -o raw.data "$(workload hot.c)" 0.2
    run -1 tracezip pack --output here/raw.trace.zip raw.data
    contains "$output" 'raw stack memory'
    [ -z "$(ls -A here)" ]
}

@test "under sudo it belongs to the caller" {
    need_root
    hot_text | scriptimport | SUDO_UID=1234 SUDO_GID=4321 tracezip pack --output mine.trace.zip
    [ "$(stat -c '%u %g %a' mine.trace.zip)" = '1234 4321 600' ]
}

is_deflating() { (($(awk '/^rchar/ { print $2 }' "/proc/$1/io") > 1000000)); }

@test "a pack that is killed halfway leaves the old archive, and nothing else" {
    hot_text | scriptimport >hot.data
    echo old >here/t.trace.zip
    mkfifo text
    exec {text}<>text
    spawn tracezip pack --text text --output here/t.trace.zip hot.data
    head -c 3000000 /dev/urandom >&"$text"
    wait_until is_deflating "$PID"
    kill -KILL "$PID"
    wait_until is_gone "$PID"
    [ "$(cat here/t.trace.zip)" = old ]
    [ "$(find here scratch -mindepth 1)" = here/t.trace.zip ]
}

@test "a write error fails the pack, with the cause" {
    hot_text | scriptimport >hot.data
    run -1 sh -c 'tracezip pack --output - hot.data >/dev/full'
    contains "$output" 'No space left on device'
    head -c 300000 /dev/urandom >text
    run -1 bash -c 'ulimit -f 100; tracezip pack --text text --output here/t.trace.zip hot.data'
    contains "$output" 'File too large'
    [ -z "$(ls -A here)" ]
}

@test "a slow pack shows its progress on a terminal, and nowhere else" {
    need script
    hot_text | scriptimport >hot.data
    # The text flows until progress has been seen.
    local text='until grep -qs packing screen; do head -c 1000000 /dev/zero; sleep 0.1; done'
    TERM=xterm timeout 60 script -qfec "$text | tracezip pack --text - -o a.zip hot.data" screen
    grep -q 'packing perf.data.txt: .* MB' screen
    run -0 sh -c '{ sleep 0.7; head -c 1000000 /dev/zero; } | tracezip pack --text - -o b.zip hot.data'
    [ -z "$output" ]
}

@test "an archive opens from a pipe, unpacked, zipped again deeper down, and by its perf.data" {
    collect view "$ARCHIVE" --format folded >expected
    unzip -q "$ARCHIVE"
    rezip "$ARCHIVE" again.zip 'files = {"mail\\" + n.replace("/", "\\"): c for n, c in files.items()}'
    cp "$ARCHIVE" ./-dash.trace.zip
    local trace
    for trace in t.trace t.trace/ t.trace/perf.data again.zip -dash.trace.zip; do
        collect view --format folded -- "$trace" | cmp - expected
    done
    collect view --format folded - <"$ARCHIVE" | cmp - expected
    collect view --format folded <(cat "$ARCHIVE") | cmp - expected
    [ -z "$(ls -A scratch)" ]
}

@test "a zip that is cut short is refused, and nothing is written" {
    local size keep
    size=$(stat -c %s "$ARCHIVE")
    for keep in 10 $((size / 2)) $((size - 30)); do
        head -c "$keep" "$ARCHIVE" >cut.trace.zip
        is_refused cut.trace.zip "'cut.trace.zip' is a damaged zip"
    done
}

@test "one changed byte in any part is refused" {
    local part
    for part in /perf.data perf.data.txt manifest.json flamegraph.html /elf; do
        cp "$ARCHIVE" bad.trace.zip
        flip_byte_of bad.trace.zip "$part"
        is_refused bad.trace.zip 'is a damaged zip'
    done
}

@test "an entry that points outside its folder is refused" {
    local name
    for name in 'root + "../../../escaped"' '"../escaped"' "'$PWD/escaped'" 'root + "..\\..\\x"' \
        '"C:\\escaped"'; do
        rezip "$ARCHIVE" evil.trace.zip "files[$name] = 'x'"
        is_refused evil.trace.zip 'points outside its folder'
    done
    rezip "$ARCHIVE" evil.trace.zip \
        "links.add(root + 'out'); files[root + 'out'] = '$PWD/here'; files[root + 'out/x'] = 'x'"
    is_refused evil.trace.zip 'is a link'
    rezip "$ARCHIVE" evil.trace.zip "extra.append((root + './perf.data', 'x'))"
    is_refused evil.trace.zip 'appears twice'
}

@test "a newer format version is refused, and a new field in this one is not" {
    local edit='m = json.loads(files[root + "manifest.json"]); m.update(%s)'
    edit+='; files[root + "manifest.json"] = json.dumps(m)'
    rezip "$ARCHIVE" new.trace.zip "${edit/\%s/format=2}"
    is_refused new.trace.zip 'format version 2, which is newer'
    rezip "$ARCHIVE" more.trace.zip "${edit/\%s/colour=\"blue\"}"
    collect check more.trace.zip
    rezip "$ARCHIVE" torn.trace.zip 'files[root + "manifest.json"] = "{"'
    is_refused torn.trace.zip 'its manifest is not JSON'
}

@test "other files are refused by name" {
    rezip '' photos.zip 'files["cat.jpg"] = "x"'
    is_refused photos.zip "'photos.zip' is a zip, but not a trace"
    : >empty
    is_refused empty "'empty' is not an archive, perf.data or 'perf script' text: it is empty"
    is_refused "$ROOT/bin/tracezip" 'it holds other binary data'
    gzip <"$ROOT/bin/tracezip" >t.gz
    is_refused t.gz 'is gzipped, but holds no archive'
    xz <"$ARCHIVE" >t.xz
    is_refused t.xz unxz
    is_refused missing.trace.zip 'No such file'
    run -1 collect check "$ROOT/Makefile"
    contains "$output" "Makefile' is not perf.data"
}

@test "an archive past the limit on unpacked size is refused at once, under a memory cap" {
    hot_text | scriptimport >hot.data
    head -c 300M /dev/zero | tracezip pack --text - --output packed.trace.zip hot.data
    rezip packed.trace.zip bomb.trace.zip ''
    # Two seconds of processor time, 64 MB of memory, and no file over 1 MB.
    run -1 bash -c 'ulimit -t 2 -v 65536 -f 1024; collect view bomb.trace.zip'
    contains "$output" 'over the limit of 500 times its size'
    PERFPIPE_UNPACK_LIMIT=100k is_refused "$ARCHIVE" 'unpacked, it is over the limit'
    PERFPIPE_UNPACK_LIMIT=1G collect check bomb.trace.zip
}

@test "an entry cannot unpack to more than the size that it declares" {
    rezip "$ARCHIVE" liar.trace.zip 'files[root + "collect.log"] = bytes(20_000_000)'
    python3 -c 'import struct
data = open("liar.trace.zip", "rb").read()
open("liar.trace.zip", "wb").write(data.replace(struct.pack("<I", 20_000_000), struct.pack("<I", 9)))'
    run -1 bash -c 'ulimit -f 8192; collect check liar.trace.zip'
    contains "$output" 'fails its checksum'
}

@test "the archive that version 0.1.0 wrote still opens whole" {
    local kept=$ROOT/tests/fixtures/format-1.trace.zip format
    unzip -q "$kept"
    local same='{samples, lost, named_percent, whole_stack_percent, recorder, event, problems}'
    [ "$(collect check "$kept" --json | jq "$same")" = \
        "$(jq ".verdict | $same" format-1.trace/manifest.json)" ]
    collect view "$kept" --format folded >kept.folded
    sort kept.folded | diff - "${kept%.trace.zip}.folded"
    run -0 collect view "$kept"
    contains "$output" 'GC collections  20 '
    contains "$output" 'exceptions      50'
    for format in tree script perfview pprof speedscope html; do
        collect view "$kept" --format "$format" --output "kept.$format"
        [ -s "kept.$format" ]
    done
}
