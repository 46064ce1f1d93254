#!/bin/sh
# usage: unpack.sh FOLDER ARCH PACKAGE...
# Leaves the libraries and files of Debian's packages, and of those that they need, in FOLDER/root.
set -eu

folder=$1
[ ! -d "$folder/root" ] || exit 0
mkdir -p "$folder"
# shellcheck source=tests/kernels/apt.sh
. "${0%/*}/apt.sh"
apt_begin "$folder" "$2"
shift 2
apt_unpack "$@"
# The guest's shell and tools stay busybox's.
rm -rf all/bin all/sbin all/usr/sbin all/usr/share/doc all/usr/share/man all/usr/share/locale
mv -T all "$folder/root"
