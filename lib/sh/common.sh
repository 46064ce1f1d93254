# Helpers that every verb has: messages, options and a temporary folder.
# Tools are run as "$BIN/NAME", so that a launched command sees the user's own PATH.

# shellcheck disable=SC2034 # the verbs read it
BIN=$PERFPIPE_HOME/bin
SHARE=$PERFPIPE_HOME/share
VERB=
SCRATCH=
TAB='	'
NEWLINE='
'

# load NAME: sources lib/sh/NAME.sh.
load() {
    # shellcheck source=/dev/null
    . "$PERFPIPE_HOME/lib/sh/$1.sh"
}

say() {
    printf 'collect: %s\n' "$1" >&2
}

# die CAUSE [FIX]
die() {
    say "$1"
    [ -z "${2-}" ] || say "fix: $2"
    exit 1
}

misuse() {
    say "$1"
    printf "try 'collect %s--help'\n" "${VERB:+$VERB }" >&2
    exit 2
}

# note_problem CODE CAUSE FIX, and note_fact KEY VALUE: as in lib/base/notes.h.
note_problem() {
    printf 'problem\t%s\t%s\t%s\n' "$1" "$2" "$3" >>"$PERFPIPE_NOTES"
}

note_fact() {
    printf 'fact\t%s\t%s\n' "$1" "$2" >>"$PERFPIPE_NOTES"
}

# each_field FUNCTION TEXT: calls it with the key and the values of each line, as lib/base/fields.h
# writes them.
each_field() {
    fields_function=$1 fields_rest=$2$NEWLINE
    while [ -n "$fields_rest" ]; do
        fields_line=${fields_rest%%"$NEWLINE"*} fields_rest=${fields_rest#*"$NEWLINE"}
        set -f
        IFS=$TAB
        # shellcheck disable=SC2086 # split at the tabs
        set -- $fields_line
        IFS=" $TAB$NEWLINE"
        set +f
        [ $# = 0 ] || "$fields_function" "$@"
    done
}

# Whether other processes of the machine are out of sight. The first namespace has a fixed number.
in_pid_namespace() {
    [ "$(readlink /proc/self/ns/pid)" != 'pid:[4026531836]' ]
}

# quoted WORD: as it would be typed into a shell.
quoted() {
    case $1 in
    *[!A-Za-z0-9._/+:@-]*) printf '"%s"' "$(printf %s "$1" | sed 's/["$`\\]/\\&/g')" ;;
    *) printf %s "$1" ;;
    esac
}

# describe_status STATUS: what a status from `wait` means.
describe_status() {
    if [ "$1" -gt 128 ] && [ "$1" -le 159 ]; then
        echo "was killed by SIG$(kill -l "$(($1 - 128))")"
    else
        echo "exited with status $1"
    fi
}

show_help() {
    while IFS= read -r help_line; do
        case $help_line in
        @formats) "$BIN/stackfmt" --formats ;;
        *) printf '%s\n' "$help_line" ;;
        esac || exit 1
    done <"$SHARE/help/$1.txt" || exit 1
    exit 0
}

show_version() {
    echo "collect (perfpipe) $VERSION" || exit 1
    exit 0
}

# option_value "$@": for "--name VALUE" or "--name=VALUE" at the front of the arguments, sets
# VALUE, and TAKEN to the number of arguments to shift.
# shellcheck disable=SC2034 # the caller reads TAKEN
option_value() {
    case $1 in
    --*=*) VALUE=${1#*=} TAKEN=1 ;;
    *) VALUE=${2-} TAKEN=2 ;;
    esac
    [ -n "$VALUE" ] || misuse "option '${1%%=*}' needs a value"
}

# Sets SCRATCH to a private folder that goes away when the verb ends, however it ends.
make_scratch() {
    [ -z "$SCRATCH" ] || return 0
    for scratch_parent in "${TMPDIR:-/tmp}" /dev/shm "$PWD"; do
        SCRATCH=$(mktemp -d "$scratch_parent/perfpipe.XXXXXX" 2>/dev/null) && break
    done
    [ -n "$SCRATCH" ] || die "cannot make a temporary folder" "set TMPDIR to a writable folder"
    trap 'rm -rf "$SCRATCH"' EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 141' PIPE
    trap 'exit 143' TERM
}
