#!/usr/bin/env bats
# `perf script` text, and perfcollect's archives, as traces.

load ../helpers/common
load ../helpers/archive

HOT_FOLDED=$'hot;main;hot_a 3\nhot;main;hot_b 1'
PERFCOLLECT_FIELDS=comm,pid,tid,cpu,time,period,event,ip,sym,dso

setup_file() {
    need perf jq
    export DATA=$BATS_FILE_TMPDIR/perf.data
    # A name that is also a hexadecimal number.
    cp "$(workload hot.c)" "$BATS_FILE_TMPDIR/dd"
    perf record -q -N -g -e cpu-clock:u --sample-cpu -o "$DATA" -- "$BATS_FILE_TMPDIR/dd" 0.4
}

folded() { collect view "${1:--}" --format folded "${@:2}" | LC_ALL=C sort; }

# How many of stock perf's samples have that leaf.
perf_count() { perf script -i "$DATA" -G -F ip,sym | grep -c " $1\$"; }

@test "stock perf's text gives its counts, whichever fields it has" {
    local options a b all
    a=$(perf_count hot_a) b=$(perf_count hot_b) all=$(perf script -i "$DATA" -G -F ip | wc -l)
    ((a > b && b > 0))
    for options in '' "-F $PERFCOLLECT_FIELDS" '-F comm,tid,ip,sym' '-F ip,sym,dso' \
        '-F comm,pid,period,event,ip,sym,dso' '-F +misc --ns' -G \
        '-G -F comm,tid,event,ip,sym,dso' '--header --show-task-events --show-mmap-events'; do
        # shellcheck disable=SC2086 # several words
        perf script -i "$DATA" $options | collect view - --format folded >text.folded 2>said
        [ "$(weight text.folded ';hot_a [0-9]') $(weight text.folded ';hot_b [0-9]')" = "$a $b" ] &&
            [ "$(weight text.folded)" = "$all" ] && [ ! -s said ] ||
            fail "with '$options': $(cat said text.folded)"
    done
}

@test "our own script and perfview text read back to the same stacks" {
    folded "$DATA" >expected
    collect view "$DATA" --format script | folded | diff - expected
    collect view "$DATA" --format perfview | folded >perfview.folded
    [ "$(weight perfview.folded)" = "$(weight expected)" ]
    [ "$(weight perfview.folded 'main;outer;hot_a')" = "$(weight expected 'main;outer;hot_a')" ]
}

@test "stock perf reads the imported stream, names and all" {
    hot_text | scriptimport >hot.data
    run -0 --separate-stderr perf --buildid-dir "$PERFPIPE_STORE" script -i hot.data -F comm,ip,sym
    [ "$(awk '/^\t/ { print $2 }' <<<"$output" | xargs)" = \
        'hot_a main hot_a main hot_b main hot_a main' ]
}

@test "names of threads may hold spaces, numbers, slashes and brackets" {
    local name expected=()
    for name in 'pool 1/4' 'job 1 [a]' '.NET TP Worker' 'kworker/0:1' '1234' '#hash' 'v 1.5: x'; do
        script_sample "$name" "$((${#expected[@]} + 5))" 1.000001 'main (/app)'
        expected+=("$name;main 1")
    done >threads.txt
    [ "$(folded threads.txt)" = "$(printf '%s\n' "${expected[@]}" | LC_ALL=C sort)" ]
}

@test "symbols and modules may hold spaces and brackets" {
    script_sample app 5/6 1.0 \
        'ns::Box<int (*)(char)>::operator()+0x1f (/opt/my app (x86)/app (deleted))' \
        '[unknown] (/lib/libc.so.6)' '[unknown] ([unknown])' '(anonymous namespace)::run (/a)' >t.txt
    [ "$(folded t.txt)" = \
        'app;(anonymous namespace)::run;[unknown];[libc.so.6];ns::Box<int (*)(char)>::operator() 1' ]
    contains "$(collect view t.txt --format script)" '(/opt/my app (x86)/app (deleted))'
}

@test "JIT methods lose their tier marks, and one address may have had several" {
    local method='void [App] Shop::Run(int32)'
    {
        script_sample dotnet 9/9 1.1 "${method}[QuickJitted] (/tmp/perf-9.map)"
        script_sample dotnet 9/9 1.2 "${method}[OptimizedTier1] (/tmp/jitted-9-41.so)"
        script_sample dotnet 9/9 1.3 'void [App] Shop::Pay()[Optimized] (/tmp/perf-9.map)'
    } >jit.txt
    [ "$(folded jit.txt)" = "dotnet;void [App] Shop::Pay() 1"$'\n'"dotnet;$method 2" ]
}

@test "kernel, vdso and inlined frames keep their names and modules, and source lines are passed over" {
    cat >kinds.txt <<'END'
app 5 [001] 1.000000: 1000 cycles:
	ffffffffc0001010 ext4_read+0x10 ([ext4])
	ffffffff81000020 do_syscall_64+0x20 ([kernel.kallsyms])
	             931 __vdso_time+0x1 ([vdso])
	            1149 helper+0x9 (inlined)
  app.c:12
	            1149 main+0x9 (/app)
  app.c:30

END
    run -0 collect view kinds.txt --format folded
    [ "$output" = 'app;main;helper;__vdso_time;do_syscall_64;ext4_read 1' ]
    run -0 collect view kinds.txt --format script
    [ "$(awk '/^\t/ { print $NF }' <<<"$output" | xargs)" = \
        '([ext4]) ([kernel.kallsyms]) ([vdso]) (/app) (/app)' ]
}

@test "events stay apart, and lost samples are counted" {
    {
        hot_text
        printf 'hot 77/77 [000] 10.5: PERF_RECORD_LOST lost 42\n'
        printf 'hot 77/77 [000] 10.6: 1 sched:sched_switch: prev_comm=hot prev_pid=123456 ==> x\n'
        printf '\t1010 schedule (/app/hot)\n\n'
    } >events.txt
    [ "$(folded events.txt)" = "$HOT_FOLDED" ]
    [ "$(folded events.txt --event sched:sched_switch)" = 'hot;schedule 1' ]
    [ "$(collect check events.txt --json | jq .lost)" = 42 ]
}

@test "CRLF, CR, a BOM, spaces for tabs and missing blank lines change nothing" {
    local edit
    for edit in 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/\t/    /' 's/^[\t ]*//' '/^$/d' 's/^$/\n\n/'; do
        [ "$(hot_text | sed "$edit" | folded 2>&1)" = "$HOT_FOLDED" ] || fail "after $edit"
    done
    [ "$(hot_text | tr '\n' '\r' | folded 2>&1)" = "$HOT_FOLDED" ]
}

@test "lines that are not perf's are counted in a warning" {
    { echo 'Warning:' && echo 'Processed 9 events and lost 1 chunks!' && hot_text; } >noisy.txt
    run -0 --separate-stderr folded noisy.txt
    [ "$output" = "$HOT_FOLDED" ]
    contains "$stderr" "skipped 2 lines of 'noisy.txt'"
}

@test "text that is cut in a name gives its whole samples and a warning, never half a name" {
    hot_text | head -c -19 >cut.txt
    [ "$(tail -c 3 cut.txt)" = mai ]
    run -0 --separate-stderr folded cut.txt
    [ "$output" = $'hot;main;hot_a 2\nhot;main;hot_b 1' ]
    contains "$stderr" truncated
}

@test "logs are not taken for samples" {
    printf 'Dec 25 12:00:01 host app[12]: took 1.5: slow\n12.5: ready\n' >app.log
    run -1 collect view app.log
    contains "$output" "'app.log' is not perf.data"
}

@test "a huge line and a bottomless stack are cut to the limits, under a memory cap" {
    {
        head -c 100M /dev/zero | tr '\0' x
        printf '\ndeep 5 1.0: 1 cycles:\n'
        yes $'\t1010 down (/app)' | head -n 100000
    } | (ulimit -v 65536 && scriptimport 2>said >deep.data)
    contains "$(<said)" 'skipped 1 line'
    [ "$(stackfmt --format folded deep.data | tr ';' '\n' | grep -c down)" = 4000 ]
}

@test "a perfcollect archive opens by its text, or by its perf.data if the text is empty" {
    need python3
    hot_text >perf.data.txt
    local layout="files = {'old.trace/perfcollect.log': 'log', 'old.trace/lttngTrace/x/metadata': '',
        'old.trace/perf.data': open('$DATA', 'rb').read(),
        'old.trace/perf.data.txt': open('perf.data.txt').read()}"
    rezip '' old.trace.zip "$layout"
    [ "$(folded old.trace.zip)" = "$HOT_FOLDED" ]
    [ "$(collect check old.trace.zip --json | jq -c '[.samples, .named_percent]')" = '[4,100]' ]
    : >perf.data.txt
    rezip '' old.trace.zip "$layout"
    [ "$(folded old.trace.zip)" = "$(folded "$DATA")" ]
}

@test "the empty archive that perfcollect writes when perf was denied is explained" {
    need python3
    rezip '' old.trace.zip \
        'files = {root + name: "" for name in ["perf.data", "perf.data.txt", "perfcollect.log"]}'
    run -1 collect view old.trace.zip
    contains "$output" 'holds no samples: perf did not run'
}
