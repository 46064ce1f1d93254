# The made-up recordings of tests/viewer/scenes.js. Load it after common.

# make_scenes NAME...: for setup_file. Writes NAME.data into $SCENES, and its names into the store.
make_scenes() {
    need node
    export SCENES=$BATS_FILE_TMPDIR
    (cd "$SCENES" && node "$ROOT/tests/viewer/scenes.js" "$@") || return
    local name
    for name; do
        jitmapmerge --store "$SCENES/store" --jit "5000001=$SCENES/$name.dump" \
            --jit "5000002=$SCENES/$name.dump" --jit "5000011=$SCENES/$name.dump" \
            --jit "5000021=$SCENES/$name.dump" "$SCENES/$name.raw" >"$SCENES/$name.data" || return
    done
}

# For setup: every scene is then in the test's own folder.
use_scenes() {
    common_setup
    export PERFPIPE_STORE=$SCENES/store
    ln -s "$SCENES"/*.data .
}

# check_pages PAGE_JS_OPTION...: makes a page of each of the scenes shop, before, waits, build and
# heap, and takes it through the checks that work by mouse and by keys alike.
check_pages() {
    collect view shop.data --output shop.html
    collect view shop.data --diff before.data --output diff.html
    collect view waits.data --output waits.html
    collect view heap.data --output heap.html 2>/dev/null
    stackfmt build.data --output build.html
    node "$ROOT/tests/viewer/page.js" "$@" address shop.html garbage shop.html zoomedSearch shop.html \
        reset shop.html neighbours shop.html theme shop.html names build.html copy build.html \
        states waits.html diffTable diff.html events heap.html
}

# same ACTUAL EXPECTED
same() {
    [ "$1" = "$2" ] || fail "$(printf 'expected:\n%s\nbut got:\n%s' "$2" "$1")"
}

# Tables with one space between their cells.
squeeze() {
    sed -e 's/  */ /g' -e 's/^ //'
}

# on_terminal COLUMNS ROWS SHELL_COMMAND: prints what it shows there.
on_terminal() {
    env -u COLUMNS TERM=xterm script -qec "stty cols $1 rows $2; $3" /dev/null </dev/null | tr -d '\r'
    return "${PIPESTATUS[0]}"
}
