# Debian's packages for any architecture, through an apt with a state of its own. It installs nothing.

# apt_begin FOLDER ARCH: enters a working folder below FOLDER, which is removed at the exit.
apt_begin() {
    arch=$2
    work=$(mktemp -d "$1/fetch.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work" || return
    mkdir -p lists/partial archives/partial all
    : >status
    # A source that does not serve this architecture matters only if a download then fails.
    private apt-get update >log 2>&1 || :
}

private() {
    program=$1
    shift
    "$program" -qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" \
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" \
        -o "Dir::State::extended_states=$work/states" -o "Dir::Cache=$work" \
        -o Dir::Cache::pkgcache=packages.bin -o "APT::Sandbox::User=$(id -un)" \
        -o Acquire::Languages=none "$@"
}

# apt_unpack PACKAGE...: with all that they need, into ./all.
apt_unpack() {
    private apt-get install -y --download-only --no-install-recommends "$@" >log
    for package in archives/*.deb; do
        dpkg-deb -x "$package" all
    done
}
