#!/bin/sh
# usage: lint-runtimes.sh FILE...
# Fails on C or shell that knows a particular runtime. Comments and help may name one, and the
# shell may offer --dotnet-events and hand it to the two .NET tools.
set -eu

rows=$(sed -n 's/^ *ROW(\([a-z0-9]*\)).*/\1/p' "${0%/*}/../runtime/table.c" | grep -vx plain |
    paste -sd '|')

exec awk -v rows="$rows" '
BEGIN {
    # "node" and "go" are also plain words, so they count only in these shapes.
    known = "runtime[_/](" rows ")([^a-z0-9]|$)|dotnet|[.]net([^a-z]|$)|coreclr|complus|eventpipe|" \
        "java|jvm|hotspot|openj9|nodejs|libnode|node::|node_options|(^|[^a-z])v8|python|py::|(^|[^a-z])py_|" \
        "ruby|rb::|php|golang|gopclntab|runtime[.](go|m)"
    offered = "(--)?dotnet-events|dotnetrec|dotnetfmt|[.]NET events|record/dotnet|dotnet[._][a-z]+|" \
        "DOTNET_(EVENTS|OPTIONAL|RECORDER)|NO_DOTNET"
}
FNR == 1 { in_comment = 0 }
{ line = $0 }
FILENAME ~ /[.][ch]$/ {
    if (in_comment && !sub(/^.*\*\//, "", line)) next
    gsub(/\/\*([^*]|\*+[^*\/])*\*+\//, "", line)
    in_comment = sub(/(^|[ \t])\/\*.*/, "", line)
    if (line ~ /^[ \t]*".*(\\n| )"[,;]?$/) next
    gsub(/[.]NET events/, "", line)
}
FILENAME !~ /[.][ch]$/ {
    sub(/(^|[ \t])# .*/, "", line)
    gsub(offered, "", line)
}
tolower(line) ~ known {
    print FILENAME ":" FNR ": this belongs in lib/runtime: " $0
    failed = 1
}
END { exit failed }' "$@"
