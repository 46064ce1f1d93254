# collect setenv: a shell whose .NET, Java, Node and Python programs write their symbols.

verb_setenv() {
    [ $# = 0 ] || misuse "unexpected argument '$1'"
    say "starting a shell in which runtimes write their symbols; 'exit' leaves it"
    exec "$BIN/perflaunch" "${SHELL:-/bin/sh}"
}
