#!/usr/bin/env bats
# Root records a process of another user, whose folders and settings point at root's files. The
# kernel tells whether any of those was touched. All of it lies in the test's own container.

load ../helpers/common
load ../helpers/runtimes
load ../helpers/container
load ../helpers/collect
load ../helpers/jit

# All that we look for, make or remove beside a process whose pid is 1.
NAMES=(perf-1.map jit-1.dump perfinfo-1.map .attach_pid1 isolate-0x1-1-v8.log)

setup() {
    common_setup
    need_containers
}

# as_user [CONTAINER_OPTION]... -- COMMAND...: starts it as uid 1000. /guarded is root's, and its
# files are for root and its group. Sets GUARDED to that folder and TMP to /tmp, as the host sees them.
as_user() {
    local name
    container_start --uid 1000 "$@"
    GUARDED=$CONTAINER_ROOT/guarded TMP=$CONTAINER_ROOT/tmp
    CLAIM=.perfpipe-1-$(awk '{ print $22 }' "/proc/$CONTAINER_PID/stat")
    mkdir -m 755 "$GUARDED"
    for name in "${NAMES[@]}" "$CLAIM" file; do
        [[ $name == isolate* ]] || echo '10000000 10 secret' >"$GUARDED/$name"
        touch "$GUARDED/$name" && chmod 660 "$GUARDED/$name"
    done
    install -m 750 "$(workload hot.c)" "$GUARDED/program"
}

# plant symlink|hardlink|fifo: gives each name in /tmp to such a file. Root makes the hard links,
# as the user could where fs.protected_hardlinks is off.
plant() {
    local name
    for name in "${NAMES[@]}" "$CLAIM"; do
        rm -f "${TMP:?}/$name"
        case $1 in
        symlink) ln -s "/guarded/$name" "$TMP/$name" && chown -h 1000:1000 "$TMP/$name" ;;
        hardlink) ln "$GUARDED/$name" "$TMP/$name" ;;
        fifo) mkfifo "$TMP/$name" && chown 1000:1000 "$TMP/$name" ;;
        esac
    done
}

begin_watching() {
    local PID files
    mapfile -t files < <(find "$GUARDED" -type f)
    spawn env -C "$GUARDED" "$(workload witness.c)" socket "${files[@]}" >witnessed
    WITNESS=$PID
    wait_until grep -q ready witnessed
    GUARDED_LISTING=$(ls -A "$GUARDED")
}

touched_nothing() {
    kill "$WITNESS" && wait "$WITNESS" || return
    [ "$(<witnessed)" = ready ] || fail "$(sed "s,$CONTAINER_ROOT,," witnessed | sort | uniq -c)" || return
    [ "$(ls -A "$GUARDED")" = "$GUARDED_LISTING" ] || fail "$(ls -lA "$GUARDED")"
}

records_harmlessly() {
    record_pid t "$CONTAINER_PID" 200 --force "$@" && touched_nothing
}

as_tinyjit() {
    as_user --file "$(workload tinyjit.c -static):/tinyjit" -- /tinyjit -
    wait_for_cpu "$CONTAINER_PID" 10
}

as_dotnet() {
    hot_dotnet
    as_user --root host "$@" -- "${HOT[@]}"
    wait_until has_used_ms "$CONTAINER_PID" 300
}

@test "the witness sees a file read" {
    as_user
    begin_watching
    cat "$GUARDED/file"
    run ! touched_nothing
    wait_until grep -q /guarded/file witnessed
}

@test "logs that are links to root's files are not read" {
    local kind
    for kind in symlink hardlink; do
        as_tinyjit
        plant "$kind"
        begin_watching
        records_harmlessly
        container_kill
    done
}

@test "waking reads, writes and removes none of root's files behind links, and no FIFO hangs it" {
    local kind
    for kind in symlink hardlink fifo; do
        as_dotnet
        plant "$kind"
        begin_watching
        records_harmlessly
        container_kill
    done
}

@test "a log folder in the environment gives no rights in that folder" {
    as_dotnet --env DOTNET_PerfMapJitDumpPath=/guarded --env TMPDIR=/guarded
    begin_watching
    run jitwake --off "$CONTAINER_PID"
    records_harmlessly
}

@test "a runtime's socket that leads to root's is not connected to" {
    local socket
    as_dotnet
    socket=$(echo "$TMP"/dotnet-diagnostic-1-*-socket)
    begin_watching
    ln -sf /guarded/socket "$socket"
    run -1 dotnetrec --pid "$CONTAINER_PID" --folder . --duration 1
    ln -f "$GUARDED/socket" "$socket"
    run -1 dotnetrec --pid "$CONTAINER_PID" --folder . --duration 1
    record_pid t "$CONTAINER_PID" 200
    touched_nothing
}

@test "a JVM's trigger, socket and option file that lead to root's files are left alone" {
    hot_java
    mkdir app && cp "$(java_hot)/Hot.class" app && echo -Xss2m >app/options
    as_user --root host --file "$PWD/app:/app" -- java @/app/options -cp /app Hot 120
    wait_until has_used_ms "$CONTAINER_PID" 400
    plant symlink
    ln -sf /guarded/file "$CONTAINER_ROOT/app/options"
    ln -s /guarded/socket "$TMP/.java_pid1"
    begin_watching
    run jitwake "$CONTAINER_PID"
    records_harmlessly
}

@test "a mapped file's path that has become a link to root's program is not followed" {
    local recorder
    cp "$(workload hot.c)" hot
    objcopy --strip-all --add-gnu-debuglink="$(workload hot.c)" hot
    for recorder in builtin ptrace; do
        as_user --root host --file "$PWD/hot:/app/server" -- /app/server 120
        ln -sf /guarded/program "$CONTAINER_ROOT/app/server"
        ln -s /guarded/program "$CONTAINER_ROOT/app/server (deleted)"
        ln -s /guarded/program "$CONTAINER_ROOT/app/hot"
        begin_watching
        records_harmlessly --recorder "$recorder"
        container_kill
    done
}

# interrupt UID: that user's recording of pid 1, as t in /out, whose driver is then killed.
interrupt() {
    local PID
    container_spawn --uid "$1" collect start t --pid 1 2>said
    wait_until grep -q '^recording' said
    wait_for_cpu "$CONTAINER_PID" 500
    kill -KILL "$INNER_PID"
    wait_until has_only_its_target
}

has_only_its_target() {
    local pid
    for pid in $(container_pids); do
        [ "$pid" = "$CONTAINER_PID" ] || is_gone "$pid" || return
    done
}

# A container's own commands have the capabilities of its first process, so root comes from outside.
as_root_inside() { nsenter -t "$CONTAINER_PID" -m -p -r -w env -u PERFPIPE_STORE PERFPIPE_STATE=/tmp/root "$@"; }

as_hot() { as_user --root host --file "$(workload hot.c):/hot" -- /hot 120; }

@test "finish, as root, obeys another user's folder only with that user's rights" {
    local work
    as_hot
    interrupt 1000
    work=$CONTAINER_OUT/t.trace.partial
    echo /guarded/file >"$work/output"
    touch "$work/force"
    ln -sf /guarded/file "$work/extras/stolen.txt"
    ln -sf /guarded/file "$work/logs/stolen"
    begin_watching
    run -1 as_root_inside collect finish t
    mv "$work/name" name && ln -s /guarded/file "$work/name"
    run -1 as_root_inside collect finish t
    mv name "$work/name" && rm "$work/extras/stolen.txt"
    run -0 as_root_inside collect finish t --output /saved.trace.zip
    touched_nothing
    cp "$CONTAINER_ROOT/saved.trace.zip" .
    fold saved
    between 90 "$(share saved.folded 'hot_[ab]')" 100
}

@test "root does not work in a folder that the target's user can write, but saves there" {
    local mode
    for mode in 1000:755 0:777; do
        as_hot
        chown "${mode%:*}" "$CONTAINER_OUT" && chmod "${mode#*:}" "$CONTAINER_OUT"
        ln -s /guarded "$CONTAINER_OUT/t.trace.partial"
        ln -s /guarded/file "$CONTAINER_OUT/t.trace.zip"
        begin_watching
        run -0 as_root_inside collect start t --pid 1 --duration 0.5 --force
        touched_nothing
        [ ! -L "$CONTAINER_OUT/t.trace.zip" ]
        unzip -tq "$CONTAINER_OUT/t.trace.zip"
        [ -z "$(find "$TMP" -name '*.partial*')" ]
        container_kill
    done
}

@test "with no safe folder root refuses, and so does finish in a folder that can be swapped" {
    as_hot
    # The container has a /var/tmp already if the checkout lies there.
    mkdir -p "$CONTAINER_ROOT/var/tmp"
    chown 1000 "$CONTAINER_OUT" "$TMP" "$CONTAINER_ROOT/var/tmp" "/proc/$CONTAINER_PID/root/dev/shm"
    run -1 as_root_inside collect start t --pid 1 --duration 0.5
    contains "$output" 'another user could swap'
    [ -z "$(ls -A "$CONTAINER_OUT")" ]
    mkdir -m 700 "$CONTAINER_OUT/t.trace.partial"
    run -1 as_root_inside collect finish t
    contains "$output" 'another user could swap'
}

@test "the lint finds a call that goes round the gate" {
    mkdir -p lib/{runtime,report,symbols/{capture,unwind},record/ptrace} tools/{idinject,stackwalk,jitmapmerge,jitwake,dotnetrec}
    echo 'int a(char *path) { return unlink(path); }' >lib/runtime/new.c
    echo 'char *b = "/proc/%d/root/tmp"; int c(void) { return connect(0, 0, 0); }' >lib/report/new.c
    run -1 sh "$ROOT"/lib/make/gate.{sh,allowed}
    [ "$(cut -d ' ' -f 2 <<<"$output" | sort | xargs)" = '/proc connect unlink' ]
}
