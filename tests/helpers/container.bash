# Real containers, run by runc. Load it after helpers/common.
#
# container_start [OPTION]... [-- COMMAND [ARG]...]     COMMAND defaults to a long sleep
# container_run [OPTION]... -- COMMAND [ARG]...         in the foreground, with its stdio and status
#   --root busybox|host   busybox alone (the default), or the host's /usr, /etc and /opt, the
#                         checkout and $TEST_CACHE, read-only and at their own paths
#   --file SOURCE:PATH    copies a file or a folder into the root
#   --mount SOURCE:PATH   binds it; a final :OPTION,... adds ro, noexec and the like
#   --tmpfs PATH[:OPTION,...]
#   --read-only           the root, /tmp included
#   --uid UID             and the same gid. As in Docker, only root keeps its capabilities
#   --cap-add NAME,...    --cap-drop NAME,...|ALL     from Docker's default set, without CAP_
#   --seccomp none|default|eperm|enosys   none is the default; "default" is the profile that Podman
#                         ships; the last two give only perf_event_open that answer
#   --rlimit NAME=VALUE   such as MEMLOCK=0
#   --env NAME=VALUE      --cwd PATH
#   --network host        for a server on loopback
#   --pid-of HOST_PID     joins that process's pid namespace, as a sidecar does
#
# Both set CONTAINER (a 64-digit id), CONTAINER_ROOT (its root, seen from the host) and
# CONTAINER_OUT (a folder that any uid can write: /out, the working directory, inside).
# container_start also sets CONTAINER_PID (pid 1, as the host sees it), CONTAINER_CGROUP (a folder)
# and CONTAINER_LOG (its stdout and stderr). The other functions act on $CONTAINER; for an earlier
# one, write `CONTAINER=$first container_exec ...`.

DOCKER_CAPABILITIES=CHOWN,DAC_OVERRIDE,FSETID,FOWNER,MKNOD,NET_RAW,SETGID,SETUID,SETFCAP,SETPCAP
DOCKER_CAPABILITIES+=,NET_BIND_SERVICE,SYS_CHROOT,KILL,AUDIT_WRITE
SECCOMP_PROFILE=/usr/share/containers/seccomp.json
RUNC=(runc --root /run/perfpipe-tests)

need_containers() {
    need_root
    need runc jq busybox
    [ -r "$SECCOMP_PROFILE" ] || lacking "golang-github-containers-common is not installed"
}

# One folder for each test, and one for the containers that setup_file starts.
containers_folder() { echo "${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/containers"; }

container_busybox_root() {
    mkdir -p "$1"/{bin,etc,root}
    cp "$(command -v busybox)" "$1/bin/busybox"
    chroot "$1" /bin/busybox --install -s /bin
    echo 'root:x:0:0:root:/root:/bin/sh' >"$1/etc/passwd"
}

# Prints the --mount values that complete the root.
container_host_root() {
    local path
    for path in /bin /sbin /lib /lib64 /usr /etc /opt; do
        if [ -L "$path" ]; then
            cp -P "$path" "$1$path"
        elif [ -d "$path" ]; then
            echo "$path:$path:ro"
        fi
    done
    for path in "$ROOT" "$TEST_CACHE"; do
        [ ! -d "$path" ] || echo "$path:$path:ro"
    done
}

# container_bundle [OPTION]... [-- COMMAND [ARG]...]: makes the root and config.json.
container_bundle() {
    local kind=busybox settings=() files=() mounts=() file path=/bin
    while (($#)) && [ "$1" != -- ]; do
        case $1 in
        --root) kind=$2 ;;
        --file) files+=("$2") ;;
        --read-only) set -- "$1" yes "${@:2}" ;&
        --mount | --tmpfs | --uid | --cap-add | --cap-drop | --seccomp | --rlimit | --env | --cwd | \
            --network | --pid-of) settings+=("${1#--}=$2") ;;
        *) fail "unknown container option '$1'" || return ;;
        esac
        shift 2
    done
    (($# > 1)) || set -- -- sleep 2147483647
    shift

    CONTAINER=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
    CONTAINER_BUNDLE=$(containers_folder)/$CONTAINER
    CONTAINER_ROOT=$CONTAINER_BUNDLE/rootfs CONTAINER_OUT=$CONTAINER_BUNDLE/out
    mkdir -p "$CONTAINER_ROOT"
    mkdir -m 1777 "$CONTAINER_ROOT/tmp" "$CONTAINER_OUT"
    if [ "$kind" = host ]; then
        mapfile -t mounts < <(container_host_root "$CONTAINER_ROOT")
        path=$ROOT/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    else
        container_busybox_root "$CONTAINER_ROOT"
    fi
    for file in "${files[@]}"; do
        mkdir -p "$(dirname "$CONTAINER_ROOT/${file##*:}")"
        cp -RL "${file%:*}" "$CONTAINER_ROOT/${file##*:}" || return
    done
    jq -n --slurpfile profile "$SECCOMP_PROFILE" --arg machine "$(uname -m)" \
        -f "$ROOT/tests/helpers/container.jq" --args "id=$CONTAINER" "env=PATH=$path" \
        "cap-add=$DOCKER_CAPABILITIES" "${mounts[@]/#/mount=}" "mount=$CONTAINER_OUT:/out" \
        "${settings[@]}" "${@/#/argument=}" >"$CONTAINER_BUNDLE/config.json" || return
    container_watch
}

# Removes the container once this shell has gone, even if it was killed before its teardown.
container_watch() {
    # shellcheck disable=SC2016 # for the inner shell
    setsid -f bash -c 'tail --pid="$0" -f /dev/null; "$@"' $$ "${RUNC[@]}" delete -f "$CONTAINER" \
        </dev/null &>/dev/null 3>&- 4>&-
}

# shellcheck disable=SC2034 # the tests read these
container_start() {
    container_bundle "$@" || return
    CONTAINER_LOG=$CONTAINER_BUNDLE/log
    env --default-signal "${RUNC[@]}" run -d -b "$CONTAINER_BUNDLE" \
        --pid-file "$CONTAINER_BUNDLE/pid" "$CONTAINER" </dev/null &>>"$CONTAINER_LOG" 3>&- 4>&- ||
        fail "runc failed: $(<"$CONTAINER_LOG")" || return
    CONTAINER_PID=$(<"$CONTAINER_BUNDLE/pid")
    CONTAINER_CGROUP=$(jq -r '.cgroup_paths | .perf_event // .[""]' "${RUNC[2]}/$CONTAINER/state.json")
    wait_until container_has_begun "$CONTAINER_PID"
}

# runc returns just before its child executes the command.
container_has_begun() { ! grep -qs '^runc:' "/proc/$1/comm"; }

container_run() {
    container_bundle "$@" || return
    env --default-signal "${RUNC[@]}" run -b "$CONTAINER_BUNDLE" "$CONTAINER" 3>&-
}

# container_exec [--uid UID] COMMAND [ARG]...: in the foreground, with its stdio and status.
container_exec() {
    local user=()
    [ "$1" != --uid ] || { user=(--user "$2:$2") && shift 2; }
    env --default-signal "${RUNC[@]}" exec "${user[@]}" "$CONTAINER" "$@" 3>&-
}

# container_spawn [--uid UID] COMMAND [ARG]...: in the background, leading a process group.
# Sets INNER_PID to the command, as the host sees it (Ctrl-C is `kill -INT -- -$INNER_PID`), and
# PID to a child of this shell, so that `wait $PID` gives the command's status.
container_spawn() {
    local user=() file
    [ "$1" != --uid ] || { user=(--user "$2:$2") && shift 2; }
    file=$(mktemp -u "$BATS_RUN_TMPDIR/pid.XXXXXX")
    spawn "${RUNC[@]}" exec "${user[@]}" --pid-file "$file" "$CONTAINER" "$@"
    wait_until test -s "$file" || return
    INNER_PID=$(<"$file")
    wait_until container_has_begun "$INNER_PID"
}

# container_pids [COMM]: its processes, or those of that name, as the host sees them.
container_pids() {
    local pid status=1
    for pid in $("${RUNC[@]}" ps --format json "$CONTAINER" | jq '.[]?'); do
        if (($# == 0)) || grep -qsxF -- "$1" "/proc/$pid/comm"; then
            echo "$pid"
            status=0
        fi
    done
    return "$status"
}

# container_kill [SIGNAL]: signals its pid 1. The default is KILL.
container_kill() { "${RUNC[@]}" kill "$CONTAINER" "${1-KILL}"; }

# Like `docker rm -f`: its processes, its cgroup and its root are gone. $CONTAINER_OUT stays.
container_delete() {
    "${RUNC[@]}" delete -f "$CONTAINER"
    rm -rf "$(containers_folder)/$CONTAINER/rootfs"
}

# A suite with its own teardown or teardown_file calls this from it.
containers_teardown() {
    local bundle
    for bundle in "$(containers_folder)"/*; do
        [ ! -d "$bundle" ] || CONTAINER=${bundle##*/} container_delete || true
    done
}

teardown() {
    containers_teardown
    common_teardown
}

teardown_file() { containers_teardown; }
