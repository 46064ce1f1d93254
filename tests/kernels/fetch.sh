#!/bin/sh
# usage: fetch.sh FOLDER ARCH KERNEL_PACKAGE...
# Leaves Debian's kernels in FOLDER as KERNEL_PACKAGE.image, and base.cpio: a root with busybox, perf
# and their libraries.
set -eu

folder=$1 arch=$2
shift 2
[ ! -e "$folder/base.cpio" ] || exit 0

echo "test-kernels: fetching $*, busybox and perf for $arch into $folder" >&2
mkdir -p "$folder"
# shellcheck source=tests/kernels/apt.sh
. "${0%/*}/apt.sh"
apt_begin "$folder" "$arch"
mkdir -p root/bin root/lib root/usr/bin

# Copies the libraries that a program needs, and those that they need.
add_libraries() {
    for library in $(readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
        [ ! -e "root/lib/$library" ] || continue
        cp -L "$(find all -path "*-linux-gnu/$library" | head -n 1)" root/lib/
        add_libraries "root/lib/$library"
    done
}

for package; do
    image=$(private apt-cache depends "$package" | sed -n 's/^ *Depends: //p' | grep -m 1 ^linux-image) || {
        cat log >&2
        echo "test-kernels: apt does not know $package: the guests need Debian 12's sources" >&2
        exit 1
    }
    private apt-get download "$image"
    dpkg-deb --fsys-tarfile "$image"_*.deb |
        tar -xO --wildcards './boot/vmlinuz-*' >"$folder/$package.image"
done

apt_unpack linux-perf busybox-static
cp all/bin/busybox root/bin/
cp all/usr/bin/perf root/usr/bin/
add_libraries root/usr/bin/perf
ln -s lib root/lib64
(cd root && find . | cpio --quiet -o -H newc -R 0:0) >base.cpio
mv base.cpio "$folder/"
