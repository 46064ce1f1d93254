#!/bin/sh
# usage: packages.sh check|install|install-all LIST...
# Names, or installs, the packages of these lists that the machine lacks. A line is one of:
#   apt PACKAGE[|OTHER]... [PROOF]   PROOF is a program or a header that makes it unnecessary
#   conda FOLDER SPEC...             from conda-forge, into that folder of $TEST_CACHE
# A line that ends in "# ci" counts only for install-all.
set -euf

mode=$1
shift
cache=${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests}
wanted='' from_conda=''

say() {
    echo "make: $*" >&2
}

has_proof() {
    case $1 in
    *.h) echo "#include <$1>" | ${CC:-cc} -E - >/dev/null 2>&1 ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

has_package() {
    for package in $(echo "$1" | tr '|' ' '); do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ] || return 0
    done
    return 1
}

# consider apt PACKAGES [PROOF], or consider conda FOLDER SPEC...
consider() {
    case ${1-} in
    apt)
        if [ -n "${3-}" ]; then has_proof "$3"; else has_package "$2"; fi || wanted="$wanted $2"
        ;;
    conda)
        shift
        [ -s "$cache/$1/conda-meta/history" ] || from_conda="$from_conda$*
"
        ;;
    esac
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Distributions differ in their names, and a test whose package has none here will say so.
first_known() {
    for package in $(echo "$1" | tr '|' ' '); do
        apt-cache policy "$package" | grep -q 'Candidate: [0-9]' && echo "$package" && return
    done
    say "this distribution has no package '$1'"
}

install_apt() {
    if ! command -v apt-get >/dev/null; then
        say "install your distribution's equivalents of these Debian packages:$wanted"
        return
    fi
    say "installing the packages that are missing:$wanted"
    as_root apt-get -q -o DPkg::Lock::Timeout=300 update >/dev/null
    set --
    for choices in $wanted; do
        package=$(first_known "$choices")
        set -- "$@" ${package:+"$package"}
    done
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
        -o Acquire::Retries=3 --no-install-recommends install "$@" >/dev/null
}

install_conda() {
    printf %s "$from_conda" | sort -u -k 1,1 | while read -r folder specs; do
        if ! command -v micromamba >/dev/null; then
            say "the tests that need $specs will skip: it comes from conda-forge, through micromamba"
            continue
        fi
        say "installing $specs from conda-forge into $cache/$folder"
        # shellcheck disable=SC2086 # several specs
        micromamba create -q -y -p "$cache/$folder" -c conda-forge --override-channels $specs \
            </dev/null >/dev/null || { rm -rf "${cache:?}/$folder" && exit 1; }
    done
}

for list; do
    while read -r line; do
        case $mode:$line in install-all:*) ;; *'# ci') continue ;; esac
        # shellcheck disable=SC2086 # split into words
        consider ${line%%#*}
    done <"$list"
done
wanted=$(for choices in $wanted; do echo " $choices"; done | sort -u | tr -d '\n')

if [ "$mode" = check ]; then
    [ -n "$wanted" ] || exit 0
    say "cannot build: these Debian packages, or their equivalents, are missing:$wanted"
    say "fix: sudo apt-get install$wanted; or 'make demo', which installs them"
    exit 1
fi
[ -z "$wanted" ] || install_apt
install_conda
