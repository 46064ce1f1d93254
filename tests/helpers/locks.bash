# What is asked of --locks, of whichever convoy. Load it after common, collect and calltree.

RELEASED=';\[released by\];'

# record_convoy [OPTION]...: records the two seconds of the convoy at $PID. Sets WAITED to its own
# measure, and writes t.folded.
record_convoy() {
    start_recording t --pid "$PID" --locks --force "$@"
    finish_convoy
}

finish_convoy() {
    if grep -qsE 'java|dotnet' "/proc/$PID/comm"; then touch go; else kill -USR1 "$PID"; fi
    wait_until grep -q '^waited' said
    stop_recording
    WAITED=$(awk '/^waited/ { print $2 }' said)
    fold t
}

# has_convoy WAITER HOLDER
has_convoy() {
    echo "waited $WAITED, recorded $(weight t.folded), both sides $(share t.folded "$1.*$RELEASED.*$2")%"
    between 90 "$(share t.folded "$1.*$RELEASED.*$2")" 100
    between $((WAITED * 9 / 10)) "$(weight t.folded)" $((WAITED * 11 / 10))
}
