# For the suites on collect top. tmux provides the pseudo-terminal.
# Load it after groups.
# shellcheck disable=SC2016,SC2034 # inner shells; the suites read these

setup() {
    common_setup
    mkdir tmp
    export TMPDIR=$PWD/tmp
    SOCKET=$(mktemp -u /tmp/perfpipe-tmux.XXXXXX)
}

teardown() {
    [ ! -S "$SOCKET" ] || tmux -S "$SOCKET" kill-server || true
    rm -f "$SOCKET"
    common_teardown
    groups_teardown
}

terminal() { tmux -S "$SOCKET" -f /dev/null "$@"; }
screen() { terminal capture-pane -p; }
shows() { screen | grep -Eq -- "$1"; }
has_line() { screen | sed -n "$1p" | grep -Eq -- "$2"; }
hides() { ! shows "$1"; }
await() { wait_until "$@" || fail "$(screen)"; }
press() { terminal send-keys "$@"; }

# open_top ARG...: from an interactive shell, whose terminal's settings are kept before and after.
open_top() {
    need tmux
    terminal new-session -d -x 100 -y 30 env PS1='prompt>' sh -i 3>&-
    await shows 'prompt>'
    press "stty -g >before; echo on the first screen; collect top $*" Enter
}

is_left_as_found() {
    await shows '^prompt>$'
    shows '^on the first screen'
    hides 'q quit'
    press 'echo $? >status; stty -g >after' Enter
    await test -s after
    cmp before after
    [ "$(terminal display -p '#{alternate_on}#{cursor_flag}#{wrap_flag}')" = 011 ]
    [ "$(<status)" = 0 ]
    [ -z "$(ls tmp)" ]
}

# spawn_pair: two busy children of PID. The second has an escape sequence in its name.
spawn_pair() {
    cp "$(workload hot.c)" first
    cp "$(workload stacks.c)" $'odd\e[2Jname'
    # shellcheck disable=SC2016 # for the inner shell
    spawn sh -c './first 600 & "$0" 600 qsort & wait' ./odd*
    FIRST=$(wait_until pgrep -x -P "$PID" first)
}

tables_reach() { (($(grep -c 'CPU sampled' tables) >= $1)); }
