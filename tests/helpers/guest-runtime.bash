# Puts a runtime into the arm64 guest. Load it after kernels/guest, and call these in setup_file,
# before `guest_boot arm64`. The guest has 1 GB, and its files count.

# guest_add SOURCE PATH: a file or a folder of the host's.
guest_add() {
    mkdir -p "$(dirname "$BATS_FILE_TMPDIR/files/$2")"
    cp -aT "$1" "$BATS_FILE_TMPDIR/files/$2"
}

# guest_add_packages PACKAGE...: Debian's, with the libraries that they need. Of /usr/bin it takes
# only the programs that $GUEST_PROGRAMS names.
guest_add_packages() {
    local folder=$TEST_CACHE/guests/aarch64/$1 path
    sh "$ROOT/tests/kernels/unpack.sh" "$folder" arm64 "$@" || return
    for path in lib etc usr/lib usr/share; do
        [ ! -d "$folder/root/$path" ] || guest_add "$folder/root/$path" "$path" || return
    done
    for path in ${GUEST_PROGRAMS-}; do
        guest_add "$folder/root/usr/bin/$path" "usr/bin/$path" || return
    done
}

# guest_record NAME CPU_MS 'COMMAND' [OPTION]...: starts a command that prints "ready", records that
# much of its processor time, and leaves NAME.trace.zip here.
guest_record() {
    guest "spawn $3 >said; target=\$PID; eventually has_said ready said \$target
        start_recording $1 --pid \$target ${*:4}; wait_for_cpu \$target $2; stop_recording" &&
        guest_fetch "$1"
}
