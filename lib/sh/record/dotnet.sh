# .NET events beside a recording: a nettrace for each process, in $WORK/extras.
#
# dotnetrec attaches to processes that run already. A launched command is told through its
# environment to write the files itself, so that they hold its very first events too.

DOTNET_RECORDER=

# Returns 1, with the reason, unless SET is one that dotnetrec takes.
dotnet_check_events() {
    dotnet_why=$("$BIN/dotnetrec" --events "$1" --sets 2>&1 >/dev/null) && return
    dotnet_why=${dotnet_why#dotnetrec: }
    say "${dotnet_why%%
*}"
    printf "try 'collect %s --help'\n" "$VERB" >&2
    return 1
}

dotnet_folder() {
    case $WORK in
    /*) printf '%s\n' "$WORK/extras" ;;
    *) printf '%s\n' "$PWD/$WORK/extras" ;;
    esac
}

# Prints the variables for a launched command, and fails where they will not do.
dotnet_variables() {
    "$BIN/dotnetrec" --events "$DOTNET_EVENTS" --folder "$(dotnet_folder)" --environment \
        --unless-set 2>/dev/null
}

dotnet_begin() {
    mkdir -p "$WORK/extras" || return
    if [ -n "${LAUNCHED-}" ] && dotnet_variables >/dev/null; then
        return 0
    fi
    mkfifo "$WORK/dotnet.ready" || return
    # A command that is still held is not a .NET process yet.
    dotnet_patient=${DOTNET_OPTIONAL:-${LAUNCHED-}}
    with_target exec "$BIN/dotnetrec" --events "$DOTNET_EVENTS" --folder "$WORK/extras" \
        ${dotnet_patient:+--optional} >"$WORK/dotnet.ready" &
    DOTNET_RECORDER=$!
    read -r dotnet_word <"$WORK/dotnet.ready"
    rm -f "$WORK/dotnet.ready"
    [ "${dotnet_word-}" != ready ] || return 0
    kill -TERM "$DOTNET_RECORDER" 2>/dev/null
    wait "$DOTNET_RECORDER"
    DOTNET_RECORDER=
    [ -n "$DOTNET_OPTIONAL" ]
}

dotnet_end() {
    if [ -n "$DOTNET_RECORDER" ]; then
        kill -TERM "$DOTNET_RECORDER" 2>/dev/null
        wait "$DOTNET_RECORDER" ||
            note_problem dotnet-events "the .NET events are incomplete: dotnetrec failed" \
                "see its message above, and record again"
        DOTNET_RECORDER=
    fi
    set -- "$WORK/extras"/*.nettrace
    [ ! -e "$1" ] && [ -z "$DOTNET_OPTIONAL" ] || return 0
    grep -qs '^problem.dotnet-events' "$PERFPIPE_NOTES" || "$BIN/dotnetrec" --explain
}
