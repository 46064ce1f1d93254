#!/usr/bin/env bats
# What every program promises, and the manual that describes them.

load ../helpers/common
load ../helpers/view

programs() {
    local main
    echo collect kubectl-collect
    for main in "$ROOT"/tools/*/main.c; do basename "${main%/*}"; done
}

# complete_words PROGRAM [WORD]... CURRENT: what bash would offer.
complete_words() {
    bash -c '. "$ROOT/share/completions/perfpipe.bash"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$* COMP_POINT=${#COMP_LINE}
        spec=$(complete -p "$1") && spec=${spec#*-F } && "${spec%% *}" "$1" "${*: -1}" "${*: -2:1}"
        echo "${COMPREPLY[*]}"' bash "$@" 2>/dev/null
}

@test "the lint finds what a file knows of one runtime, and passes comments, help and options" {
    cd "$BATS_TEST_TMPDIR"
    printf '%s\n' '/* As a JVM does. */' '"Wake Java.\n"' 'struct node node;' >good.c
    printf '%s\n' '# As a JVM does.' '--dotnet-events) DOTNET_EVENTS=x ;;' '--node)' >good.sh
    sh "$ROOT/lib/make/lint-runtimes.sh" good.c good.sh
    echo 'if (strstr(path, "libjvm.so"))' >name.c
    echo 'if (runtime == &runtime_node)' >row.c
    echo '#include "runtime/node/v8.h"' >header.c
    echo 'export DOTNET_PerfMapEnabled=1' >setting.sh
    echo 'wake_list java' >name.sh
    local file
    for file in name.c row.c header.c setting.sh name.sh; do
        run -1 sh "$ROOT/lib/make/lint-runtimes.sh" "$file"
        contains "$output" "$file:1:"
    done
}

@test "--help, with an example, and --version go to stdout" {
    local program version
    version=$(sed -n 's/^VERSION=//p' "$ROOT/bin/collect")
    for program in $(programs); do
        run -0 --separate-stderr "$program" --help
        [[ $output == usage:*example* && -z $stderr ]] || fail "$program --help: $output $stderr"
        run -0 --separate-stderr "$program" --version
        contains "$output" "$version"
    done
}

@test "an unknown option exits 2, with a short hint on stderr" {
    local program
    for program in $(programs); do
        run -2 --separate-stderr "$program" --no-such-option
        [[ -z $output && $stderr == *no-such-option*--help* ]] || fail "$program: $output $stderr"
        ((${#stderr_lines[@]} <= 3))
    done
}

@test "a write error fails" {
    local program
    for program in $(programs); do
        ! "$program" --help >/dev/full 2>/dev/null || fail "$program wrote to a full disk, and exited 0"
    done
}

@test "no stream is written to a terminal" {
    local command
    for command in perfdrain idinject stackwalk jitmapmerge waittime scriptimport symembed "perfrec --pid $$" \
        "ptracerec --pid $$" "offcpurec --pid $$" "dotnetrec --pid $$"; do
        run -2 on_terminal 80 24 "$command </dev/null"
        contains "$output" terminal
    done
}

@test "each program has a man page, with every option of its help" {
    local program option help
    for program in $(programs); do
        help=$("$program" --help)
        [ "$program" != collect ] || help=$(cat "$ROOT"/share/help/collect-{start,check,merge,finish,doctor}.txt)
        while read -r option; do
            grep -qE -- "[ ,]${option#-}\b" "$ROOT/share/man/$program.1" || fail "$program.1 lacks $option"
        done < <(grep -oE '^ +--[a-z-]+' <<<"$help")
    done
}

@test "every link in the manual leads somewhere, and the README lists every page" {
    local page link
    for page in "$ROOT/README.md" "$ROOT"/share/doc/*.md; do
        while read -r link; do
            [ -e "${page%/*}/$link" ] || fail "$page: no $link"
        done < <(grep -oP '\]\(\K(?!https://)[^)#]+' "$page")
        [[ $page == */README.md ]] || grep -q "share/doc/${page##*/}" "$ROOT/README.md"
    done
}

@test "bash completes verbs, options and their values" {
    same "$(complete_words collect doc)" doctor
    same "$(complete_words collect start --thr)" --thread-time
    same "$(complete_words collect start --recorder b)" builtin
    same "$(complete_words stackfmt --format spe)" speedscope
}

@test "zsh reads its completions" {
    need zsh
    zsh -n "$ROOT/share/completions/_perfpipe"
    for program in $(programs); do
        head -n 1 "$ROOT/share/completions/_perfpipe" | grep -qw -- "$program" || fail "zsh lacks $program"
    done
}

@test "the lint refuses an include that reaches up a floor, or across one" {
    mkdir -p lib/os
    echo '#include "base/buf.h"' >lib/os/down.c
    echo '#include "symbols/elf/file.h"' >lib/os/up.c
    echo '#include <stream/record.h>' >lib/os/across.c
    awk -f "$ROOT/lib/make/floors.awk" lib/os/down.c
    run -1 awk -f "$ROOT/lib/make/floors.awk" lib/os/up.c
    contains "$output" 'lib/os/up.c:1: lib/os may not include from lib/symbols'
    run -1 awk -f "$ROOT/lib/make/floors.awk" lib/os/across.c
}
