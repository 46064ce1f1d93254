#!/bin/sh
# usage: viewer.sh PAGE STYLE SCRIPT...
# Prints a C header that holds the page, with its style and scripts inside it.
set -eu

page=$1 style=$2
shift 2

# A page on disk cannot import, so the modules are joined into one.
whole=$(
    while IFS= read -r line; do
        case $line in
        *'<link rel="stylesheet"'*) echo '<style>' && cat "$style" && echo '</style>' ;;
        *'<script type="module"'*)
            echo '<script type="module">'
            sed -e '/^import .*;$/d' -e 's/^export //' "$@"
            echo '</script>'
            ;;
        *) printf '%s\n' "$line" ;;
        esac
    done <"$page"
)

echo 'static const char viewer_page[] ='
printf '%s\n' "$whole" | sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/'
echo ';'
