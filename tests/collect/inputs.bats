#!/usr/bin/env bats
# Other tools' files: folded stacks, gzip, perf's folders, crossgen's maps and perf's names.

load ../helpers/common
load ../helpers/archive
load ../helpers/view

STACKS=$'main;serve;parse (app.py:12) 700\nmain;[libc.so.6];a b c 2.5\nmain 0.25'
FIXTURE=$BATS_TEST_DIRNAME/../fixtures/0.1.0-cpu

folded() { collect view --format folded "$@"; }

@test "folded stacks come back as they went in, however they were saved" {
    echo "$STACKS" >plain
    printf '\xef\xbb\xbf\r\n# made by hand\r\n%s' "$(sed 's/$/\r\n/' plain)" >windows
    sed 's/ \([0-9.]*\)$/\t\1 /' plain >tabbed
    iconv -t UTF-16 plain >powershell
    iconv -t UTF-16BE windows | gzip >big-endian.gz
    local file
    for file in plain windows tabbed powershell big-endian.gz; do
        same "$(folded "$file" 2>&1)" "$STACKS"
    done
    same "$(cat plain plain | folded - | tail -n 1)" 'main 0.5'
    contains "$(collect view plain | squeeze)" '0.04% 100.00% 0.25 [unknown] main'
    contains "$(collect check plain --json)" '"samples": 703,'
}

@test "our own folded output is a base for the archive that it came from" {
    same "$(folded "$FIXTURE.folded")" "$(<"$FIXTURE.folded")"
    run -1 grep -v '^ *+0.00% .* +0.00% ' <(collect view "$FIXTURE.trace.zip" --diff "$FIXTURE.folded" --brief)
    collect check "$FIXTURE.trace.zip" --base "$FIXTURE.folded" --max-rise 20
    collect check "$FIXTURE.folded" --base "$FIXTURE.trace.zip" --max-rise 20
}

@test "a malformed line of folded stacks is named by its number" {
    local line
    for line in 'main;serve' 'main;serve -3' 'main;serve 1,5' 'main;serve nan' 'main;serve 1e30'; do
        printf '%s\n\n%s\nmain 1\n' "$STACKS" "$line" >bad
        run -1 collect view bad
        contains "$output" "cannot read 'bad': line 5 "
    done
}

@test "any input may be gzipped, and a damaged gzip is refused" {
    gzip <"$FIXTURE.trace.zip" >archive.gz
    folded archive.gz | diff - "$FIXTURE.folded"
    hot_text | gzip >text.gz
    same "$(folded text.gz --diff text.gz)" $'hot;main;hot_a 3 3\nhot;main;hot_b 1 1'
    hot_text | scriptimport | gzip | collect check -
    head -c -20 archive.gz >cut.gz
    run -1 collect view cut.gz
    contains "$output" "'cut.gz' is truncated"
    run -2 collect merge archive.gz
}

@test "a gzip past the limit is refused before it is unpacked" {
    head -c 64M /dev/zero | gzip >part.gz
    (ulimit -f 100 && PERFPIPE_UNPACK_LIMIT=10M run -1 collect view part.gz &&
        contains "$output" 'over the limit of 10 MiB')
    for _ in $(seq 200); do cat part.gz; done >bomb.gz
    (ulimit -f 600000 && run -1 collect check bomb.gz && contains "$output" '500 times its size')
}

@test "the folder of perf record --threads has the samples that perf finds in it" {
    need perf
    local option
    for option in -g -z; do
        rm -rf threads
        perf record -q -N --threads "$option" -e cpu-clock:u -o threads -- "$(workload hot.c)" 0.3 ||
            skip 'this perf has no --threads'
        folded threads >ours
        [ "$(weight ours 'hot_a ')" = "$(perf script -i threads -G -F ip,sym | grep -c ' hot_a$')" ]
        folded threads/data | diff - ours
    done
}

@test "precompiled methods in perfcollect's text are named from crossgen's maps" {
    need python3
    local guid='{c3a8f0b1-1111-2222-3333-444455556666}' dll=/usr/share/dotnet/System.Linq.dll
    printf 'dotnet 7/7 [000] 1.%s: 1 cpu-clock:\n\t%s [unknown] (%s)\n\t%s [unknown] (%s)\n\n' \
        1 1010 $dll 2020 $dll 2 7f0000001010 $dll 7f0000009000 $dll 3 1010 /other/System.Linq.dll 2020 $dll >text
    rezip '' old.trace.zip "files = {'old.trace/perf.data.txt': open('text').read(),
        'old.trace/perfinfo-7.map': 'ImageLoad;$dll;$guid;0x7f0000000000;\n',
        'old.trace/System.Linq.ni.$guid.map': 'FFFFFFFF 00 $guid\n00001000 40 int32 [L] E::Sum()\n' +
            '00002000 20 void [L] E::Caller()\n00002020 20 void [L] E::Next()\n'}"
    same "$(folded old.trace.zip | LC_ALL=C sort)" 'dotnet;[System.Linq.dll];int32 [L] E::Sum() 1
dotnet;void [L] E::Caller();[System.Linq.dll] 1
dotnet;void [L] E::Caller();int32 [L] E::Sum() 1'
}

@test "names that perf demangled are spelt as ours are" {
    script_sample app 5/6 1.0 'ns::Box::get(int, char (*)[2]) const+0x1f (/a)' \
        'std::vector<int> ns::make<int (*)()>(long) [clone .cold] (/a)' 'ns::Box::operator()(int) (/a)' \
        'app::run::h0123456789abcdef (/a)' '_ZN2ns5startEv (/a)' 'main.(*T).run (/a)' \
        'void [A] T::Run(int32) (/tmp/perf-5.map)' >t.txt
    same "$(folded t.txt)" \
        'app;void [A] T::Run(int32);main.(*T).run;ns::start;app::run;ns::Box::operator();ns::make<int (*)()>;ns::Box::get 1'
}

@test "a symbol's version is dropped, but in folded only when asked" {
    collect view "$FIXTURE.trace.zip" | grep ' __libc_start_main$'
    contains "$(folded "$FIXTURE.trace.zip" --tidy)" ';__libc_start_main;'
}
