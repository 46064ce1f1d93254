#!/bin/sh
# usage: sysroot.sh ARCH CACHE -lNAME...
# Prints a root that holds those static libraries and their headers for another architecture.
# It unpacks this distribution's own packages below CACHE, and installs the cross compiler.
set -eu

die() {
    printf 'make dist: %s\nmake dist: fix: %s\n' "$1" "$2" >&2
    exit 1
}

arch=$1 cache=$2
shift 2
only_native="build for this machine alone: make dist DIST_ARCHES=$(uname -m)"
case $arch in
x86_64) debian_arch=amd64 ;;
aarch64) debian_arch=arm64 ;;
*) die "unsupported architecture '$arch'" "choose x86_64 or aarch64" ;;
esac
if ! command -v "$arch-linux-gnu-gcc" >/dev/null; then
    printf 'apt %s\n' "gcc-$(echo "$arch" | tr _ -)-linux-gnu" "libc6-dev-$debian_arch-cross" |
        sh "${0%/*}/packages.sh" install /dev/stdin >&2 || :
    command -v "$arch-linux-gnu-gcc" >/dev/null ||
        die "$arch-linux-gnu-gcc is not installed" "install it, or $only_native"
fi

# The packages are those that hold the same libraries here, less what the cross compiler has.
packages=
for flag; do
    [ ! -f "$("$arch-linux-gnu-gcc" -print-file-name="lib${flag#-l}.a")" ] || continue
    owner=$(dpkg -S "*/$(uname -m)-linux-gnu/lib${flag#-l}.a" 2>/dev/null) ||
        die "no installed package holds lib${flag#-l}.a" "$only_native"
    packages="$packages ${owner%%:*}"
done
[ -n "$packages" ] || exec echo /

root=$cache/$arch-$(echo "$packages" | cat - /etc/os-release | cksum | tr -d ' ')
if [ ! -d "$root" ]; then
    echo "make dist: fetching the $debian_arch builds of$packages into $root" >&2
    # shellcheck disable=SC2086 # a list
    sh "${0%/*}/debs.sh" "$debian_arch" "$root" $packages ||
        die "apt cannot fetch the $debian_arch packages" "add a source that has them, or $only_native"
fi
echo "$root"
