#!/bin/sh
# usage: debs.sh DEBIAN_ARCH FOLDER PACKAGE...
# Unpacks this distribution's packages for any architecture into the new FOLDER, which appears
# whole or not at all. Nothing is installed, and apt's own state is not touched.
set -eu

arch=$1 folder=$2
shift 2
mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$(realpath "$(dirname "$folder")")/fetch.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/root"
: >"$work/status"

private_apt() {
    apt-get -qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" \
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" \
        -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none "$@"
}

# A source that does not serve this architecture matters only if the download then fails.
private_apt update >"$work/log" 2>&1 || :
if ! (cd "$work" && private_apt download "$@") >>"$work/log" 2>&1; then
    cat "$work/log" >&2
    exit 1
fi
for package in "$work"/*.deb; do
    dpkg-deb -x "$package" "$work/root"
done
mv -T "$work/root" "$folder" || [ -d "$folder" ]
