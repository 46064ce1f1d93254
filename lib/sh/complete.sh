# usage: sh complete.sh BIN PROGRAM [WORD]... CURRENT
# What may stand at CURRENT, for share/completions. Prints "files", "folders", "commands" or
# "words", and after that one WORD<TAB>DESCRIPTION a line. Verbs and options come from the
# program's own help, so that they cannot fall out of step.
set -u

words() {
    echo words
    printf '%s\n' "$@"
}

help_text() {
    "$bin/$program" ${verb:+"$verb"} --help 2>/dev/null | sed '/^examples\{0,1\}:/,$d'
}

offer_options() {
    words --help --version
    {
        help_text
        [ "$verb" != collect ] || verb=start help_text
    } | awk '{
        description = $0
        if (!sub(/^  +-[^ ]*( [^ ]+)*  +/, "", description)) description = ""
        line = description == "" ? $0 : substr($0, 1, length($0) - length(description))
        gsub(/\047[^\047]*\047/, "", line)
        while (match(line, /--[a-z][a-z0-9-]*/)) {
            option = substr(line, RSTART, RLENGTH)
            if (known[option] == "") known[option] = description
            line = substr(line, RSTART + RLENGTH)
        }
    } END { for (option in known) print option "\t" known[option] }'
}

offer_verbs() {
    echo words
    case $program in
    collect) help_text | awk -F '  +' '/^  [a-z]/ { sub(/ .*/, "", $2); print $2 "\t" $3 }' ;;
    perfpipe) help_text | sed -n 's/^  //p' ;;
    *) help_text | sed -n "s/^[usage: ]*$program //p" | sed 's/ | /\n/g' | grep -o '^[a-z][a-z]*' ;;
    esac
}

offer_formats() {
    echo words
    help_text | awk -F '  +' '/^[^ ]/ { listed = $0 == "formats:" } listed && $3 { print $2 "\t" $3 }'
}

offer_pids() {
    echo words
    grep -s '' /proc/[0-9]*/comm | sed 's,^/proc/\([0-9]*\)/comm:,\1\t,'
}

offer_from_cluster() {
    echo words
    [ -n "${KUBERNETES_SERVICE_HOST-}" ] || patience=--request-timeout=3s
    kubectl ${patience:+"$patience"} get "$1" ${namespace:+-n "$namespace"} -o name 2>/dev/null | sed 's,.*/,,'
}

# Fails if the option takes no value.
offer_value() {
    case $1 in
    --format) offer_formats ;;
    --frames) words script all ;;
    --weight) words samples events ;;
    --group) words container process thread ;;
    --recorder) echo words && "$bin/recplan" --recorders ;;
    --stacks) words auto fp dwarf ;;
    --by) words time share ;;
    --sort) words self total ;;
    --dotnet-events | --events) words default gc-collect gc gc-heap threading ;;
    --event | --count) echo words && "$bin/pmuprobe" list 2>/dev/null | cut -f 1 ;;
    --pid) offer_pids ;;
    --process) echo words && cat /proc/[0-9]*/comm 2>/dev/null | sort -u ;;
    --node) offer_from_cluster nodes ;;
    --namespace | -n) offer_from_cluster namespaces ;;
    --*)
        case $(help_text | sed -n "s/.*$1 \([A-Z][A-Z]*\).*/\1/p" | head -n 1) in
        '') return 1 ;;
        DIR) echo folders ;;
        FILE | ARCHIVE | BASE | TRACE) echo files ;;
        *) echo words ;;
        esac
        ;;
    *) return 1 ;;
    esac
}

offer_operand() {
    case $program:$verb in
    collect: | pmuprobe: | tracezip: | perfpipe:) offer_verbs ;;
    pmuprobe:*) offer_value --event ;;
    jitwake:*) offer_pids ;;
    kubectl-collect:) offer_from_cluster pods ;;
    *) echo files ;;
    esac
}

bin=$1 program=$2 verb='' previous='' namespace=''
shift 2
while [ $# -gt 1 ]; do
    case $previous in -n | --namespace) namespace=$1 ;; esac
    case $program:$verb:$1 in
    *:*:--) if [ $# = 2 ]; then exec echo commands; else exec echo files; fi ;;
    perfpipe::[a-z]*) program=$1 ;;
    collect::[a-z]* | pmuprobe::[a-z]* | tracezip::[a-z]*) verb=$1 ;;
    esac
    previous=$1
    shift
done
case $1 in
-*) offer_options ;;
*) offer_value "$previous" || offer_operand ;;
esac
