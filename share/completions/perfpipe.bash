# Completion of perfpipe's programs, for bash. lib/sh/complete.sh decides what to offer.

_perfpipe() {
    local path home word words=() offers current=${COMP_WORDS[COMP_CWORD]}
    path=$(type -P -- "${1/#\~/$HOME}") && path=$(readlink -f "$path") || return
    home=${path%/*/*}
    [ -r "$home/lib/sh/complete.sh" ] || return
    # bash splits --option=value at the sign.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [ "$word" = = ] || words+=("$word")
    done
    [ "$current" != = ] || current=
    mapfile -t offers < <(sh "$home/lib/sh/complete.sh" "$home/bin" "${1##*/}" "${words[@]}" "$current")

    COMPREPLY=()
    case ${offers[0]-} in
    files) compopt -o default 2>/dev/null ;;
    folders) compopt -o dirnames 2>/dev/null ;;
    commands) mapfile -t COMPREPLY < <(compgen -c -- "$current") ;;
    words)
        for word in "${offers[@]:1}"; do
            [[ $word != "$current"* ]] || COMPREPLY+=("${word%%$'\t'*}")
        done
        ;;
    esac
    return 0
}

complete -F _perfpipe collect kubectl-collect perfpipe dotnetfmt dotnetrec idinject jitmapmerge jitwake locktime \
    offcpurec perfdrain perflaunch perfpick perfrec perftrim pmuprobe pmustat proctarget procwait ptracerec \
    memheld memrec recbudget recplan rectop rectrigger recwatch \
    scriptimport spool stackfmt stackwalk symembed tracecheck tracezip waittime
