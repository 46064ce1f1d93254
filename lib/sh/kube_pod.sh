# The steps that kubectl collect runs inside a container, as `sh -c SCRIPT perfpipe STEP ARG...`.
# Its comments and indentation are removed on the way, so no string may span lines.
# shellcheck disable=SC2317 # the steps are called by name
set -u

fail() {
    echo "$1" >&2
    exit 1
}

# Makes a folder that can run programs, and prints the architecture and that folder.
step_prepare() {
    for tool in awk cat chmod date dd grep gzip mkdir mkfifo mktemp readlink sed sha256sum tar; do
        command -v "$tool" >/dev/null || fail "it has no '$tool'"
    done
    for parent in "${TMPDIR:-/tmp}" /tmp /var/tmp "${HOME:-/}" "$PWD" /dev/shm; do
        folder=$(mktemp -d "${parent%/}/perfpipe.XXXXXX" 2>/dev/null) || continue
        if { echo '#!/bin/sh' >"$folder/probe" && chmod +x "$folder/probe" && "$folder/probe"; } 2>/dev/null; then
            echo "$(uname -m) $folder"
            return
        fi
        rm -rf "$folder"
    done
    fail "it has no folder that is writable and executable"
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

# record FOLDER ID NAME [OPTION]...: until its stdin ends. With an ID, only that container.
step_record() {
    folder=$1 id=$2 name=$3
    shift 3
    if [ -n "$id" ]; then
        pids=
        for pid in $(pids_of "$id"); do
            [ "$pid" = $$ ] || [ ! -d "/proc/$pid" ] || pids=${pids:+$pids,}$pid
        done
        [ -n "$pids" ] || fail "collect: found no process of the container '$id'"
        set -- --pid "$pids" "$@"
    fi
    echo $$ >"$folder/pid"
    [ ! -e /tmp/perfpipe-helper ] || : >/tmp/perfpipe-busy
    trap : HUP PIPE
    export PERFPIPE_STATE="$folder/state"
    [ -w "${TMPDIR:-/tmp}" ] || export TMPDIR="$folder"
    "$folder/tree/bin/collect" start "$name" --output "$folder/out/$name.trace.zip" "$@" &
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

# result FOLDER: waits for the end. Prints "0 SIZE SHA256", or a status and whether data is kept.
step_result() {
    cd "$1" || exit 1
    while [ ! -s status ] && [ -s pid ] && kill -0 "$(cat pid)" 2>/dev/null; do sleep 1; done
    status=$(cat status 2>/dev/null) || status=1
    set -- out/*.trace.zip out/*.partial/spool
    if [ "$status" = 0 ]; then
        sum=$(sha256sum <"$1") && echo "0 $(($(wc -c <"$1"))) ${sum%% *}"
    elif [ -s "$2" ]; then
        echo "$status kept"
    else
        echo "$status none"
    fi
}

# send FOLDER OFFSET
step_send() {
    tail -c "+$(($2 + 1))" "$1"/out/*.trace.zip
}

step_clean() {
    rm -rf "$1"
}

step=$1
shift
"step_$step" "$@"
# Not the last command: a shell would exec that one, and kubectl then cuts its input short.
exit $?
