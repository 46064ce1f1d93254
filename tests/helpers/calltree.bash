# Judges a profile of a program whose call tree is known. Load it after common and collect. Such a
# program prints "ready" once it has warmed up.

# spawn_ready COMMAND...: sets PID, and keeps what it prints in ./said.
spawn_ready() {
    spawn "$@" >said 2>&1
    wait_until has_said_ready said "$PID"
    ! is_gone "$PID" || fail "it ended: $(<said)"
}

has_said_ready() { grep -qs '^ready' "$1" || is_gone "$2"; }

# call_paths NAME REGEX: writes NAME.paths from NAME.trace.zip, in folded form. Of each frame it
# keeps what the regex's one group matches, such as 'Tree\.([a-z]+)\(', and drops those that it does
# not match. A stack with none is "-". $THREADS, a regex, chooses among the first fields.
call_paths() {
    fold "$1" "${@:3}" || return
    jq -Rr --arg frame "$2" --arg threads "${THREADS-}" '
        capture("^(?<stack>.*) (?<weight>[0-9]+)$") | (.stack / ";") as $frames
        | select($frames[0] | test($threads))
        | ([$frames[1:][] | match($frame).captures[0].string] | join(";")) as $path
        | "\(if $path == "" then "-" else $path end) \(.weight)"' "$1.folded" >"$1.paths"
}

# has_call_tree NAME POINTS PATH=PERCENT...: at least 97% of NAME.paths are exactly one of these
# paths, and each has its share within that many points. A path is a regex; leave out "=PERCENT"
# where any share will do.
has_call_tree() {
    local row all='' status=0
    for row in "${@:3}"; do
        all+="|${row%=*}"
        [[ $row != *=* ]] || between $((${row##*=} - $2)) \
            "$(share "$1.paths" "^(${row%=*}) [0-9]+\$")" $((${row##*=} + $2)) || status=1
    done
    between 97 "$(share "$1.paths" "^(${all#|}) [0-9]+\$")" 100 || status=1
    ((status == 0)) || fail "$(awk '{ sum[$1] += $2 } END { for (path in sum) print sum[path], path }' \
        "$1.paths" | sort -rn | head -n 20 | cut -c -300)"
}

# record_in_default_container NAME UID CPU_MS COMMAND...: the command is pid 1 of a container with
# the default seccomp profile and capabilities, and the collector runs inside it as the same user.
# At its 250 Hz, 5,000 ms make 6 points more than four standard deviations of any share.
# It needs helpers/container, and takes more of its options from the array CONTAINER_WITH.
record_in_default_container() {
    container_start --root host --seccomp default --uid "$2" "${CONTAINER_WITH[@]}" -- "${@:4}" &&
        wait_until has_said_ready "$CONTAINER_LOG" "$CONTAINER_PID" || return
    COLLECT_LOG=$PWD/$1.err
    container_spawn collect start "$1" --pid 1 --rate 250 2>"$COLLECT_LOG" || return
    COLLECT_PID=$PID
    wait_until is_recording && wait_for_cpu "$CONTAINER_PID" "$3" || return
    kill -INT -- "-$INNER_PID"
    await_recording && was_saved && cp "$CONTAINER_OUT/$1.trace.zip" .
}

# shares_agree PERCENT COUNT GAP: ./ours and ./theirs hold sorted lines of "KEY PERCENT". At least
# COUNT keys reach PERCENT on either side. Those differ by at most GAP points, and by 3 on average.
shares_agree() {
    local gaps count mean most
    gaps=$(LC_ALL=C join -a 1 -a 2 -e 0 -o 0,1.2,2.2 ours theirs |
        awk -v least="$1" '$2 >= least || $3 >= least { count++; gap = $2 > $3 ? $2 - $3 : $3 - $2; sum += gap
                if (gap > most) { most = gap; worst = $0 } }
            END { print count, sum / count, most, worst }')
    read -r count mean most _ <<<"$gaps"
    echo "keys, mean and largest gap: $gaps"
    ((count >= $2))
    between 0 "$mean" 3
    between 0 "$most" "$3"
}
