# A qemu guest with one of Debian's kernels, booted once for a file of tests. Its root holds busybox,
# Debian's perf, the workloads in /work, and perfpipe as dist/install.sh installs it.

# guest_boot x86-6.1|x86-6.12|arm64|arm64-pac: for setup_file. What is in $BATS_FILE_TMPDIR/files
# by then goes into its root too.
guest_boot() {
    local arch=x86_64 kernels=(amd64 linux-image-cloud-amd64 linux-image-6.12-cloud-amd64)
    local kernel=${kernels[1]} machine=(-M pc -cpu qemu64) console=ttyS0 guest=$BATS_FILE_TMPDIR
    case $1 in
    x86-6.12) kernel=${kernels[2]} ;;
    arm64*)
        arch=aarch64 kernels=(arm64 linux-image-cloud-arm64) console=ttyAMA0
        kernel=${kernels[1]} machine=(-M virt -cpu cortex-a57)
        # qemu's own algorithm signs pointers much faster than the architected one.
        [ "$1" = arm64 ] || machine=(-M virt -cpu 'max,pauth-impdef=on,sve=off')
        ;;
    esac
    local cache=$TEST_CACHE/guests/$arch
    sh "$ROOT/tests/kernels/fetch.sh" "$cache" "${kernels[@]}" || return
    guest_pack "$arch" | cat "$cache/base.cpio" - >"$guest/initrd"
    mkfifo "$guest/input"
    # Opening an event makes the kernel patch its own code. With a thread for each CPU, qemu 7.2 can
    # keep a translation of the half-patched code, and the guest then traps for ever.
    setpriv --pdeathsig KILL "qemu-system-$arch" "${machine[@]}" -accel tcg,thread=single -smp 2 -m 1024 \
        -nodefaults -nic none -display none -no-reboot -serial stdio \
        -kernel "$cache/$kernel.image" -initrd "$guest/initrd" \
        -append "console=$console loglevel=2 panic=-1 mitigations=off cryptomgr.notests" \
        <>"$guest/input" &>"$guest/console" 3>&- 4>&- &
    export GUEST_PID=$!
    guest_answer boot && guest 'cat /work/install.sh | sh'
}

guest_pack() {
    local files=$BATS_FILE_TMPDIR/files name
    mkdir -p "$files/work"
    install -m 755 "$ROOT/tests/kernels/init.sh" "$files/init"
    cp "$ROOT/tests/kernels/functions.sh" "$ROOT/dist/install.sh" "$files/work/"
    for name in ballast convoy hot hog naps; do
        "$1-linux-gnu-gcc" -O2 -fno-omit-frame-pointer -o "$files/work/$name" \
            "$ROOT/tests/workloads/$name.c" || return
    done
    (cd "$files" && find . -mindepth 1 | cpio --quiet -o -H newc -R 0:0)
}

guest_has_answered() {
    grep -qa "^@$1 .* \." "$BATS_FILE_TMPDIR/console" || is_gone "$GUEST_PID"
}

guest_answer() {
    local answer status text
    # A guest that hangs is ended, so that the file's other tests do not each wait for it.
    WAIT_LIMIT=240 wait_until guest_has_answered "$1" || kill -KILL "$GUEST_PID"
    answer=$(grep -a "^@$1 " "$BATS_FILE_TMPDIR/console") ||
        fail "the guest does not answer: $(tail -n 30 "$BATS_FILE_TMPDIR/console")" || return
    read -r _ status text <<<"${answer% .*}"
    base64 -d <<<"$text"
    return "$status"
}

# guest SCRIPT: runs it under sh -e in /out, with functions.sh. Gives its output and status.
guest() {
    local tag=$EPOCHREALTIME
    # Opened for reading too, the FIFO does not block when the guest is gone.
    echo "$tag $(base64 -w 0 <<<". /work/functions.sh; $1")" 1<>"$BATS_FILE_TMPDIR/input"
    guest_answer "$tag"
}

# guest_fetch NAME: copies /out/NAME.trace.zip and the driver's messages, NAME.err, here.
guest_fetch() {
    guest "cat $1.err" | tee "$1.err"
    guest "cat $1.trace.zip" >"$1.trace.zip"
}

# main_job_with RECORDER: the archive is judged here, far from the guest's files.
main_job_with() {
    guest "record_hot t --recorder $1"
    guest_fetch t
    is_good t 6
    [ "$(verdict t .recorder)" = "$1" ]
    between 90 "$(share t.folded ';main;outer;hot_[ab]')" 100
}

off_cpu_with_bpf() {
    # shellcheck disable=SC2016 # for the guest's shell
    guest 'spawn /work/naps; start_recording t --off-cpu --pid $PID; sleep 1; stop_recording'
    guest_fetch t
    [ "$(verdict t .recorder)" = bpf ]
    fold t
    between 90 "$(share t.folded ';main;nap;')" 100
    between 700000 "$(weight t.folded)" 60000000
}

locks_with_bpf() {
    # shellcheck disable=SC2016 # for the guest's shell
    guest 'spawn /work/convoy >said; target=$PID; eventually has_said ready said $target
        start_recording t --locks --pid $target; kill -USR1 $target
        eventually has_said waited said $target; stop_recording'
    guest_fetch t
    [ "$(verdict t .recorder)" = bpf ]
    fold t
    between 50 "$(share t.folded 'want_briefly.*;\[released by\];.*hold_long')" 100
    [ "$(weight t.folded idle_on)" = 0 ]
}

teardown() {
    guest reset
    common_teardown
}

teardown_file() {
    [ -z "${GUEST_PID-}" ] || kill -KILL "$GUEST_PID"
}
