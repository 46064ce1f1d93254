# The steps that kubectl collect runs inside a container, as `sh -c SCRIPT perfpipe STEP ARG...`.
# Its comments and indentation are removed on the way, so no string may span lines.
# shellcheck disable=SC2317 # the steps are called by name
set -u

fail() {
    echo "$1" >&2
    exit 1
}

# in_parents COMMAND...: runs it with each folder in which ours may lie, until it succeeds.
in_parents() {
    for parent in "${TMPDIR:-/tmp}" /tmp /var/tmp "${HOME:-/}" "$PWD" /dev/shm; do
        "$@" "${parent%/}" && return
    done
}

try_parent() {
    folder=$(mktemp -d "$1/perfpipe.XXXXXX" 2>/dev/null) || return
    if ! { echo '#!/bin/sh' >"$folder/probe" && chmod +x "$folder/probe" && "$folder/probe"; } 2>/dev/null; then
        rm -rf "$folder"
        return 1
    fi
    echo "$(uname -m) $folder"
}

# Makes a folder that can run programs, and prints the architecture and that folder.
step_prepare() {
    for tool in awk cat chmod date dd grep gzip mkdir mkfifo mktemp readlink sed sha256sum tar; do
        command -v "$tool" >/dev/null || fail "it has no '$tool'"
    done
    in_parents try_parent || fail "it has no folder that is writable and executable"
}

# receive FOLDER SHA256
step_receive() {
    cd "$1" && cat >tarball || exit 1
    [ "$(sha256sum <tarball)" = "$2  -" ] || fail "the upload was cut short or altered"
    rm -rf tree && mkdir -p unpacked out && tar -xozf tarball -C unpacked && rm tarball &&
        mv unpacked/* tree && tree/bin/perfpipe --version >/dev/null
}

# pids_of ID: that container's processes, but for this shell's own. From inside a cgroup
# namespace, its id cannot be seen, and they are those of our own cgroup.
pids_of() {
    grep -ls "[/:-]$1" /proc/[0-9]*/cgroup | sed 's,[^0-9],,g' | grep . && return
    [ ! -e /tmp/perfpipe-helper ] || return
    own=$(cat /proc/self/cgroup)
    for process in /proc/[0-9]*; do
        [ "$(cat "$process/cgroup" 2>/dev/null)" != "$own" ] || echo "${process#/proc/}"
    done
}

# owner ID: the user and the group of that container's first process.
step_owner() {
    pid=$(pids_of "$1" | sort -n | head -n 1)
    awk '/^Uid:/ { user = $3 } /^Gid:/ { print user, $3 }' "/proc/${pid:-1}/status"
}

use_folder() {
    folder=$1
    export PERFPIPE_STATE="$folder/state"
    [ -w "${TMPDIR:-/tmp}" ] || export TMPDIR="$folder"
}

# begin FOLDER ID NAME: sets pids to the processes of that container, if there is an ID.
begin() {
    use_folder "$1"
    name=$3 pids=''
    for pid in $([ -z "$2" ] || pids_of "$2"); do
        [ "$pid" = $$ ] || [ ! -d "/proc/$pid" ] || pids=${pids:+$pids,}$pid
    done
    [ -z "$2" ] || [ -n "$pids" ] || fail "collect: found no process of the container '$2'"
    [ ! -e /tmp/perfpipe-helper ] || : >/tmp/perfpipe-busy
}

start() {
    exec "$folder/tree/bin/collect" start "$name" --output "$folder/out/$name.trace.zip" ${pids:+--pid "$pids"} "$@"
}

# leave FOLDER ID NAME [OPTION]...: it runs on.
step_leave() {
    begin "$@"
    shift 3
    (start --detach "$@") || exit
    echo "$name" >"$folder/left"
}

print_left() {
    for folder in "$2"/perfpipe.*; do
        # shellcheck disable=SC3067 # dash and busybox have -O
        [ ! -O "$folder" ] || [ -L "$folder" ] || ! grep -qsxF "$1" "$folder/left" || echo "$folder"
    done
    return 1
}

# left NAME: the folders in which a recording of that name was left.
step_left() {
    in_parents print_left "$1" | sort -u
}

# visit FOLDER fetch|snapshot|stop: prints "running", "ended", or "kept" if it could not be saved.
step_visit() {
    use_folder "$1"
    collect=$folder/tree/bin/collect name=$(cat "$folder/left") status=0
    state=$("$collect" status 2>/dev/null | cut -f 2)
    case $2:$state in
    fetch:recording) ;;
    snapshot:recording) "$collect" snapshot "$name" ;;
    *:stale) "$collect" finish "$name" ;;
    *:?*) "$collect" stop "$name" ;;
    esac >&2 || status=$?
    if [ "$state" = recording ] && [ "$2" != stop ]; then
        echo running
    elif [ -s "$folder/out/$name.trace.partial/spool" ]; then
        echo kept
    else
        echo ended
    fi
    return "$status"
}

# record FOLDER ID NAME [OPTION]...: until its stdin ends.
step_record() {
    begin "$@"
    shift 3
    echo $$ >"$folder/pid"
    trap : HUP PIPE
    start "$@" &
    collect=$!
    exec 3<&0
    {
        read -r _ <&3
        kill "$collect"
    } >/dev/null 2>&1 &
    # The first wait may be cut short by a signal.
    while
        wait "$collect"
        status=$?
        kill -0 "$collect" 2>/dev/null
    do :; done
    kill $! 2>/dev/null
    echo "$status" >"$folder/status"
    [ ! -e /tmp/perfpipe-helper ] || rm -f /tmp/perfpipe-busy
}

# result FOLDER: waits for the end. Prints the status, and whether unsaved data is kept.
step_result() {
    cd "$1" || exit 1
    while [ ! -s status ] && [ -s pid ] && kill -0 "$(cat pid)" 2>/dev/null; do sleep 1; done
    status=$(cat status 2>/dev/null) || status=1
    set -- out/*.partial/spool
    if [ -s "$1" ]; then echo "$status kept"; else echo "$status none"; fi
}

# list FOLDER: "SIZE SHA256 FILE" for each archive, and then "end".
step_list() {
    cd "$1/out" || exit 1
    for file in *.trace.zip; do
        [ ! -f "$file" ] || echo "$(($(wc -c <"$file"))) $(sha256sum <"$file" | sed 's/ .*//') $file"
    done
    echo end
}

# send FOLDER FILE OFFSET
step_send() {
    tail -c "+$(($3 + 1))" "$1/out/$2"
}

# drop FOLDER FILE
step_drop() {
    rm -f "$1/out/$2"
}

step_clean() {
    rm -rf "$1"
}

step=$1
shift
"step_$step" "$@"
# Not the last command: a shell would exec that one, and kubectl then cuts its input short.
exit $?
