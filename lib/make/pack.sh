#!/bin/sh
# usage: pack.sh tarball TREE OUTPUT -lNAME...   adds notices and checksums to TREE, and packs it
#        pack.sh installer FOLDER TARBALL...     writes SHA256SUMS and install.sh in FOLDER
set -eu

# The same sources give the same bytes.
stable_tar() {
    tar --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX --format=ustar \
        --mtime="@${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}" "$@"
}

# notices -lNAME...: the copyright file of each library's package, and the licences that they cite.
notices() {
    echo "bin/perfpipe is linked statically with the libraries below. 'apt-get source NAME=VERSION'"
    echo "gives the source of each, and 'make dist' links perfpipe again with a changed one."
    for flag in "$@" -lc -lgcc; do
        library=$(readlink -f "$("${CC:-cc}" -print-file-name="lib${flag#-l}.a")")
        dpkg -S "$library" || echo "?: $library"
    done | cut -d: -f1 | sort -u >"$work/packages"
    if grep -qx '?' "$work/packages"; then
        echo "make dist: cannot find every library's notice: build releases on Debian or Ubuntu" >&2
        exit 1
    fi
    while read -r package; do
        # shellcheck disable=SC2016 # dpkg's fields
        dpkg-query -Wf '\n==== ${source:Package}=${source:Version} ====\n\n' "$package" | head -n 3
        cat "/usr/share/doc/$package/copyright"
    done <"$work/packages" >"$work/copyrights"
    cat "$work/copyrights"
    for licence in /usr/share/common-licenses/*; do
        if grep -qF "$licence" "$work/copyrights" && [ ! -L "$licence" ]; then
            printf '\n==== %s ====\n\n' "$licence"
            cat "$licence"
        fi
    done
}

pack_tarball() {
    tree=$1 output=$2
    shift 2
    notices "$@" >"$tree/NOTICES"
    (cd "$tree" && find . -type f ! -name SHA256SUMS -exec sha256sum {} + | sort -k 2) >"$work/sums"
    cp "$work/sums" "$tree/SHA256SUMS"
    stable_tar -C "$tree" --transform "s,^\.,$(basename "$output" .tar.gz),S" -cf "$work/tar" .
    gzip -9n <"$work/tar" >"$output.new"
    mv "$output.new" "$output"
}

pack_installer() {
    folder=$1
    shift
    stable_tar -C "$folder" -cf "$work/tar" "$@"
    base64 "$work/tar" >"$work/payload"
    {
        sed -e "s/^    VERSION=\$/&$(sed -n 's/^VERSION=//p' bin/collect)/" \
            -e "s/^    PAYLOAD_SHA256=\$/&$(sha256sum <"$work/payload" | cut -c -64)/" install.sh
        # A shell that reads its script from a pipe reads ahead. This is what it may swallow.
        yes '###############################################################' | head -n 512
        echo '#payload'
        cat "$work/payload"
    } >"$folder/install.sh.new"
    chmod 755 "$folder/install.sh.new"
    mv "$folder/install.sh.new" "$folder/install.sh"
    (cd "$folder" && sha256sum "$@" install.sh >SHA256SUMS)
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
job=$1
shift
"pack_$job" "$@"
