#!/usr/bin/env bats
# make dist, make install, and the installer in each of its forms.
# shellcheck disable=SC2016 # inner shells expand their own variables

load ../helpers/common
load ../helpers/container
load ../helpers/collect

setup_file() {
    export DIST=$BATS_FILE_TMPDIR/dist HOST
    HOST=$(uname -m)
    make -s -j2 -C "$ROOT" dist DIST="$DIST" TREES="$BATS_FILE_TMPDIR/trees" DIST_ARCHES="$HOST"
    TARBALL=$(echo "$DIST"/*-"$HOST".tar.gz)
    export TARBALL
}

listens() { busybox wget -q -O /dev/null "$URL/SHA256SUMS" 2>/dev/null || is_gone "$PID"; }

# serve FOLDER: on loopback, at $URL.
serve() {
    local port
    while port=$((20000 + RANDOM % 10000)) && grep -q ":$(printf %04X "$port") " /proc/net/tcp*; do :; done
    URL=http://127.0.0.1:$port
    spawn busybox httpd -f -p "127.0.0.1:$port" -h "$1"
    wait_until listens
}

# Every name, link target and content below a folder.
snapshot() { find "$1" -printf '%p %l\n' -type f -exec cksum {} + | sort; }

# flip FILE OFFSET: prints the file with one byte changed.
flip() {
    local byte=A
    [ "$(tail -c "+$(($2 + 1))" "$1" | head -c 1 | tr -d '\0')" != A ] || byte=B
    head -c "$2" "$1" && printf %s "$byte" && tail -c "+$(($2 + 2))" "$1"
}

# records_with COLLECT: that program profiles a process until Ctrl-C.
records_with() {
    spawn "$(workload hot.c)" 100
    local target=$PID
    COLLECT_LOG=$PWD/log
    spawn env PATH=/usr/bin:/bin "$1" start t --pid "$target" 2>"$COLLECT_LOG"
    COLLECT_PID=$PID
    wait_until is_recording
    wait_for_cpu "$target" 700
    stop_recording
    is_good t 8
}

# installs_and_records_as UID: the main job, in a container with only busybox.
installs_and_records_as() {
    need_containers
    serve "$DIST"
    container_start --uid "$1" --network host --file "$(workload hot.c -static):/app/hot" -- /app/hot 100
    container_exec sh -c "wget -qO- $URL/install.sh | sh"
    COLLECT_LOG=$PWD/log
    container_spawn ./collect start t 2>"$COLLECT_LOG"
    COLLECT_PID=$PID
    wait_until is_recording
    wait_for_cpu "$CONTAINER_PID" 2000
    kill -INT -- "-$INNER_PID"
    await_recording
    was_saved
    cp "$CONTAINER_OUT/t.trace.zip" .
    is_good t 6
}

@test "root in a busybox container installs from a pipe, records and uninstalls" {
    installs_and_records_as 0
    container_exec /usr/local/bin/stackfmt --version
    container_exec sh -c "wget -qO- $URL/install.sh | sh -s -- --uninstall"
    [ -z "$(find "$CONTAINER_ROOT/usr" ! -type d)" ]
    [ ! -L "$CONTAINER_OUT/collect" ]
}

@test "uid 1000 in a busybox container installs from a pipe and records" {
    installs_and_records_as 1000
    [[ $(readlink "$CONTAINER_OUT/collect") == /tmp/perfpipe-1000/* ]]
}

@test "curl | sh works with dash, bash and busybox, and so does a file or a redirection" {
    need curl
    serve "$DIST"
    for shell in dash bash 'busybox sh'; do
        run -0 bash -o pipefail -c "curl -fsSL $URL/install.sh | $shell -s -- --prefix 'a b/é'"
        $shell "$DIST/install.sh" --prefix='a b/é' </dev/null
        $shell -s -- --prefix 'a b/é' <"$DIST/install.sh"
        [ "$(./collect --version)" = "$(collect --version)" ]
        $shell "$DIST/install.sh" --uninstall
        [ "$(find . -mindepth 1 | sort | paste -s)" = $'./a b\t./a b/é' ]
    done
}

@test "a tarball installs by path, by URL and unpacked, and the prefix can then be moved" {
    serve "$DIST"
    sh "$ROOT/install.sh" --from "$URL/${TARBALL##*/}" --prefix url
    url/bin/collect --version
    tar -xzf "$TARBALL"
    "$(echo perfpipe-*/install.sh)" --prefix unpacked
    unpacked/bin/collect --version
    cp "$TARBALL" alone.tar.gz
    sh "$ROOT/install.sh" --from alone.tar.gz --sha256 "$(sha256sum <"$TARBALL" | cut -c -64)" --prefix here
    rm -r perfpipe-* alone.tar.gz
    mv here there
    records_with there/bin/collect
}

@test "a git URL is built and installed, and works once the checkout is gone" {
    need git
    mkdir checkout
    tar -C "$ROOT" -c Makefile install.sh README.md bin/{collect,kubectl-collect} lib share tools \
        --exclude node_modules | tar -C checkout -x
    git -C checkout init -q
    git -C checkout add .
    git -C checkout -c user.name=test -c user.email=test@localhost commit -qm test
    CFLAGS=-O0 sh checkout/install.sh --from "file://$PWD/checkout" --prefix prefix
    rm -rf checkout
    records_with ./collect
}

@test "a download that is cut short or altered installs nothing, and harms no install" {
    sh "$DIST/install.sh" --prefix old
    local before size script
    before=$(snapshot .)
    size=$(wc -c <"$DIST/install.sh") script=$(wc -c <"$ROOT/install.sh")
    for prefix in old new; do
        for cut in 20 $((script / 2)) $((script + 60)) $((script + 9000)) $((size / 2)) $((size - 1)); do
            run ! sh -s -- --prefix "$prefix" < <(head -c "$cut" "$DIST/install.sh")
        done
        contains "$output" "cut short or altered"
        # One byte in each architecture's build.
        for offset in $((size / 4)) $((size * 3 / 4)); do
            run -1 sh -s -- --prefix "$prefix" < <(flip "$DIST/install.sh" "$offset")
            contains "$output" "cut short or altered"
        done
    done
    [ "$(snapshot .)" = "$before" ]
}

@test "a tarball that is cut short, altered or foreign installs nothing" {
    head -c 500000 "$TARBALL" >cut.tar.gz
    flip "$TARBALL" 500000 >flipped.tar.gz
    tar -xzf "$TARBALL"
    echo 'echo changed' >>"$(echo perfpipe-*/bin/collect)"
    tar -czf repacked.tar.gz perfpipe-*
    tar -czf foreign.tar.gz cut.tar.gz
    for file in cut flipped repacked foreign missing; do
        run -1 sh "$ROOT/install.sh" --from "$file.tar.gz" --prefix prefix
        contains "$output" "'$file.tar.gz'"
    done
    run -1 sh "$ROOT/install.sh" --from "$TARBALL" --sha256 0123 --prefix prefix
    contains "$output" "checksum is not 0123"
    cp "$TARBALL" listed.tar.gz
    echo "4567  listed.tar.gz" >SHA256SUMS
    serve "$PWD"
    run -1 sh "$ROOT/install.sh" --from "$URL/listed.tar.gz" --prefix prefix
    contains "$output" "checksum is not 4567"
    [ ! -e prefix ]
    [ ! -L collect ]
}

@test "an unsupported architecture is named, and so is a tarball for another" {
    run -1 setarch linux32 sh "$DIST/install.sh" --prefix prefix
    contains "$output" "unsupported architecture '$(setarch linux32 uname -m)'"
    for tarball in "$DIST"/*.tar.gz; do
        [ "$tarball" != "$TARBALL" ] || continue
        run -1 sh "$ROOT/install.sh" --from "$tarball" --prefix prefix
        contains "$output" "and this machine is $HOST"
    done
    [ ! -e prefix ]
}

@test "a noexec folder is passed over, and named when there is no other" {
    need_containers
    local box=(--uid 1000 --read-only --tmpfs /tmp:noexec --mount "$DIST:/dist:ro")
    container_run "${box[@]}" -- sh -c 'sh </dist/install.sh && ./collect --version'
    [ "$(readlink "$CONTAINER_OUT/collect")" = /out/.perfpipe/lib/perfpipe/current/bin/collect ]
    run -1 container_run "${box[@]}" -- sh /dist/install.sh --prefix /tmp/here
    contains "$output" "cannot install in '/tmp/here': it is mounted noexec"
    run -1 container_run "${box[@]}" --cwd / -- sh /dist/install.sh
    contains "$output" "'/usr/local' is not writable"
    contains "$output" "'/tmp/perfpipe-1000' is mounted noexec"
}

@test "a full disk installs nothing, and says so" {
    need_containers
    run -1 container_run --tmpfs /small:size=2m --mount "$DIST:/dist:ro" -- \
        sh -c 'sh /dist/install.sh --prefix /small/p; status=$?; ls /small | sed s/^/left:/; exit $status'
    contains "$output" "make room"
    lacks "$output" left:
}

@test "upgrades never leave collect broken, and spare a recording that is running" {
    sh "$DIST/install.sh" --prefix prefix
    spawn "$(workload hot.c)" 100
    local target=$PID
    COLLECT_LOG=$PWD/log
    spawn ./collect start t --pid "$target" 2>"$COLLECT_LOG"
    COLLECT_PID=$PID
    wait_until is_recording
    spawn sh -c 'until [ -e done ]; do [ -e prefix/bin/collect ] || exit 1; done'
    for _ in 1 2 3; do busybox sh "$DIST/install.sh"; done
    touch 'done'
    wait "$PID"
    wait_for_cpu "$target" 100
    stop_recording
    sh "$DIST/install.sh"
    [ "$(find prefix -name 'release-*' -o -name 'stage.*' | wc -l)" = 2 ]
}

@test "files that are not ours are neither replaced nor removed" {
    mkdir -p prefix/bin
    echo mine | tee collect >prefix/bin/spool
    run -0 sh "$DIST/install.sh" --prefix prefix
    contains "$output" "left '$PWD/prefix/bin/spool' alone"
    contains "$output" "run '$PWD/prefix/bin/collect start'"
    sh "$DIST/install.sh" --prefix prefix --uninstall
    [ "$(find . ! -type d -exec cat {} +)" = $'mine\nmine' ]
    run -1 sh "$DIST/install.sh" --prefix prefix --uninstall
}

@test "plain make installs nothing, and names the package that is missing" {
    mkdir tree path
    cp -R "$ROOT"/{Makefile,lib,tools,share} tree
    mkdir tree/bin && cp "$ROOT/bin/collect" tree/bin
    ln -s /usr/bin/* path
    rm path/clang
    run -2 env PATH="$PWD/path" MAKEFLAGS= make -j2 -C tree
    contains "$output" 'missing'
    contains "$output" 'clang'
    lacks "$output" 'No such file'
}

@test "make install stages dynamic programs that work where they are put, and make uninstall undoes it" {
    make -s -C "$ROOT" install DESTDIR="$PWD/stage" PREFIX=/usr
    [ "$(ls stage)" = usr ]
    [ -z "$(find stage -lname '/*' -o -xtype l)" ]
    readelf -d stage/usr/bin/idinject | grep -q 'NEEDED.*libelf'
    [ -f stage/usr/share/man/man1/collect.1 ]
    [ -f stage/usr/share/zsh/site-functions/_perfpipe ]
    mv stage moved
    records_with moved/usr/bin/collect
    make -s -C "$ROOT" uninstall DESTDIR="$PWD/moved" PREFIX=/usr
    [ -z "$(find moved ! -type d)" ]
}
