# Go programs, judged against Go's own profiler. Load it after common and collect.

# go_workload GO CGO [BUILD_FLAG]...: builds tests/workloads/go once a run, and prints its path.
go_workload() {
    local folder
    folder=$BATS_RUN_TMPDIR/workloads/go-$(cksum <<<"$*" | tr -d ' ')
    [ -x "$folder/stacks" ] ||
        (cd "$ROOT/tests/workloads/go" && CC=cc CGO_ENABLED=$2 GOFLAGS=-buildvcs=false \
            "$1" build "${@:3}" -o "$folder/stacks" .) >&2 || return
    echo "$folder/stacks"
}

# go_reference PROGRAM PART...: writes pprof.folded, the stacks that runtime/pprof sees.
go_reference() {
    "$1" 2 cpu.pprof "${@:2}" &&
        go tool pprof -traces -noinlines -symbolize=none -sample_index=0 cpu.pprof | awk '
            /^-+\+/ { if (stack) print stack, count; stack = ""; begun = 1; next }
            begun && !stack { count = $1; stack = $2; next }
            begun { stack = $1 ";" stack }' >pprof.folded
}

# go_right NAME: the percentage of the samples in NAME.folded whose stack is right; the others go to
# the file "wrong". A stack must have a path through the program that pprof saw, into a function
# that pprof saw it call. One with no such path must begin where the runtime's own work does.
go_right() {
    awk '
        function path(text,    frames, n, i, kept, callee) {
            n = split(text, frames, ";")
            for (i = 1; i <= n; i++) {
                sub(/\.abi0$/, "", frames[i])
                if (frames[i] ~ /^main\._Cfunc/)
                    continue
                if (frames[i] ~ /^main\./) {
                    kept = kept ";" frames[i]
                    callee = ""
                } else if (kept && !callee) {
                    # pprof has no frame of the kernel or of a signal.
                    if (frames[i] !~ /^[a-z]+\./ || frames[i] ~ /^runtime\.(sigtramp|asyncPreempt)/)
                        break
                    callee = ";" frames[i]
                }
            }
            return kept callee
        }
        { count = $NF; sub(/ [0-9]+$/, ""); key = path($0) }
        NR == FNR {
            do seen[key]; while (sub(/;[^;]*$/, "", key))
            next
        }
        { all += count }
        # pprof leaves out C, and what calls main.
        key && key in seen && /^[^;]*;runtime\.goexit[^;]*;runtime\.main;main\.main;/ &&
            (!/c_leaf/ || /runtime\.cgocall;runtime\.asmcgocall[^;]*;c_mid;c_leaf/) { right += count; next }
        !key && /^[^;]*;runtime\.(goexit|mstart|mcall|morestack|clone)/ &&
            !/c_leaf|runtime\.callers|time\.now/ { right += count; next }
        { print count, $0 >"wrong" }
        END { print 100 * right / all }' pprof.folded "$1.folded"
}

# go_is_right GO CGO RECORDER...: 97% of the stacks are right and whole, in a build with GO_FLAGS.
go_is_right() {
    local program recorder parts=(leaf method deep calls heap system clock)
    program=$(go_workload "$1" "$2" "${GO_FLAGS[@]}") || return
    [ "$2" = 0 ] || parts+=(c)
    go_reference "$program" "${parts[@]}" || return
    for recorder in "${@:3}"; do
        # perf has no chain beside its snapshot, so it crosses only into what runs for a while.
        [ "$recorder" != perf ] || parts=("${parts[@]:0:4}")
        spawn "$program" 600 - "${parts[@]}"
        record_pid t "$PID" 1000 --force --recorder "$recorder" --rate 500 || return
        kill -KILL "$PID"
        fold t
        echo "$recorder: $(go_right t)% right, $(verdict t .whole_stack_percent)% whole"
        between 97 "$(go_right t)" 100 || fail "with $recorder: $(sort -rn wrong | head)" || return
        between 97 "$(verdict t .whole_stack_percent)" 100 || return
    done
}
