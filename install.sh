#!/bin/sh
{ # Nothing runs until the shell has read the closing brace, so a cut download does nothing.

    # Installs perfpipe. It needs only what busybox has. Below the prefix:
    #   lib/perfpipe/release-*   one whole version each
    #   lib/perfpipe/current     a link to one of them: renaming it is the upgrade
    #   bin, share               links through "current"
    set -u

    # `make dist` fills these in, and appends the payload.
    VERSION=
    PAYLOAD_SHA256=

    usage() {
        cat <<'END'
usage: install.sh [--prefix DIR] [--from SOURCE] [--sha256 SUM] [--uninstall]
Installs or upgrades perfpipe, and leaves a ./collect link here.

  --prefix DIR    where to install. The default is an existing install, or else the first of
                  /usr/local, ~/.local, a temporary folder and ./.perfpipe that can run programs
  --from SOURCE   a release tarball, its URL, a git URL or a folder. The default is the release
                  inside this script, or else the checkout around it
  --sha256 SUM    the checksum that the tarball must have
  --uninstall     remove what was installed

examples:
  curl -fsSL "$URL/install.sh" | sh -s -- --prefix /tmp/perfpipe
  kubectl exec -i POD -- sh <install.sh
END
    }

    show_version() {
        echo "install.sh (perfpipe) ${VERSION:-$(sed -n 's/^VERSION=//p' "$(dirname "$0")/bin/collect")}"
    }

    say() { printf 'install.sh: %s\n' "$1" >&2; }

    # die CAUSE [FIX]
    die() {
        say "$1"
        [ -z "${2-}" ] || say "fix: $2"
        exit 1
    }

    misuse() {
        say "$1"
        echo "try 'install.sh --help'" >&2
        exit 2
    }

    need() {
        for program; do
            command -v "$program" >/dev/null || die "'$program' is not installed" "install it, or busybox"
        done
    }

    absolute() {
        case $1 in
        /*) printf '%s\n' "$1" ;;
        *) printf '%s\n' "${PWD%/}/${1#./}" ;;
        esac
    }

    parse_options() {
        while [ $# -gt 0 ]; do
            option=${1%%=*}
            case $1 in
            --prefix=* | --from=* | --sha256=*) value=${1#*=} ;;
            --prefix | --from | --sha256) value=${2-} && [ $# -gt 1 ] && shift ;;
            --uninstall) value=yes ;;
            -h | --help) usage && exit || exit 1 ;;
            --version) show_version && exit || exit 1 ;;
            *) misuse "unknown argument '$1'" ;;
            esac
            [ -n "$value" ] || misuse "option '$option' needs a value"
            case $option in
            --prefix) PREFIX=$(absolute "${value%/}/") && PREFIX=${PREFIX%/} CHOSEN=yes ;;
            --from) FROM=$value ;;
            --sha256) SHA256=$value ;;
            --uninstall) UNINSTALL=yes ;;
            esac
            shift
        done
        [ -z "$SHA256" ] || [ -n "$FROM" ] || misuse "option '--sha256' needs '--from'"
    }

    check_machine() {
        ARCH=$(uname -m) PLUGIN_ONLY=''
        if [ "$(uname -s)" != Linux ]; then
            { [ -z "$FROM" ] && [ -n "$PAYLOAD_SHA256" ]; } ||
                die "unsupported system '$(uname -s)': perfpipe runs on Linux" \
                    "a release's install.sh installs the kubectl plugin alone here"
            # Its scripts are the same in every build.
            ARCH=x86_64 PLUGIN_ONLY=yes
            command -v sha256sum >/dev/null || sha256sum() { shasum -a 256 "$@"; }
        fi
        case $ARCH in
        x86_64 | aarch64) ;;
        *) die "unsupported architecture '$ARCH': perfpipe runs on x86_64 and aarch64" ;;
        esac
    }

    # The prefix

    # The prefix that ./collect leads to, and then those to try, one a line.
    prefixes() {
        link=$(readlink collect 2>/dev/null)
        case $link in
        /*/lib/perfpipe/current/bin/collect) [ ! -e collect ] || printf '%s\n' "${link%/lib/perfpipe/*}" ;;
        esac
        echo /usr/local
        [ ! -d "${HOME-}" ] || printf '%s\n' "${HOME%/}/.local"
        for parent in ${TMPDIR:+"$TMPDIR"} /tmp /var/tmp /dev/shm; do
            # Anyone can make a name here, and so choose what we would run.
            folder=$parent/perfpipe-$(id -u)
            if [ ! -L "$folder" ] && { [ ! -e "$folder" ] || is_mine "$folder"; }; then
                [ ! -d "$parent" ] || absolute "$folder"
            fi
        done
        absolute .perfpipe
    }

    # shellcheck disable=SC3067 # dash, ash and bash all have -O
    is_mine() { [ -O "$1" ]; }
    # shellcheck disable=SC3013 # and -ef
    is_same() { [ "$1" -ef "$2" ]; }

    find_installed() {
        prefixes | while IFS= read -r prefix; do
            if [ -L "$prefix/lib/perfpipe/current" ] && [ -w "$prefix/lib/perfpipe" ]; then
                printf '%s\n' "$prefix"
                break
            fi
        done
    }

    # Makes STAGE, a new folder below PREFIX that can run programs, or sets WHY.
    make_stage() {
        STORE=$PREFIX/lib/perfpipe
        EXISTING=$STORE
        until [ -e "${EXISTING:-/}" ]; do EXISTING=${EXISTING%/*}; done
        WHY="is not writable"
        if mkdir -p "$STORE" 2>/dev/null && STAGE=$(mktemp -d "$STORE/stage.XXXXXX" 2>/dev/null) &&
            { echo '#!/bin/sh' >"$STAGE/probe"; } 2>/dev/null; then
            WHY="is mounted noexec"
            chmod +x "$STAGE/probe" && "$STAGE/probe" 2>/dev/null && return
        fi
        remove_stage
        return 1
    }

    # Also removes the folders that were made for it, if they are empty.
    remove_stage() {
        [ -z "$STAGE" ] || rm -rf "$STAGE"
        STAGE=
        folder=$STORE
        while [ "$folder" != "$EXISTING" ] && { rmdir "$folder" 2>/dev/null || [ ! -e "$folder" ]; }; do
            folder=${folder%/*}
        done
    }

    choose_prefix() {
        fix="give --prefix a writable folder that is not mounted noexec"
        if [ -n "$CHOSEN" ]; then
            make_stage || die "cannot install in '$PREFIX': it $WHY" "$fix"
            return
        fi
        tried=
        old_ifs=$IFS IFS='
'
        set -f
        # shellcheck disable=SC2046 # one prefix a line
        set -- $(find_installed && prefixes)
        set +f
        IFS=$old_ifs
        for PREFIX; do
            make_stage && return
            tried="$tried
  '$PREFIX' $WHY"
        done
        die "found nowhere to install:$tried" "$fix; in a pod, 'kubectl collect POD' needs none"
    }

    # The sources. Each leaves a verified release in $STAGE/tree.

    sha256_of() { sha256sum <"$1" | cut -c -64; }

    # unpack TARBALL NAME
    unpack() {
        gzip -t <"$1" 2>/dev/null ||
            die "'$2' is cut short, altered or not a tarball: nothing was installed" "fetch it again"
        mkdir "$STAGE/unpacked" || exit 1
        gzip -dc <"$1" | tar -xof - -C "$STAGE/unpacked" ||
            die "cannot unpack '$2' in '$STORE'" "if the disk is full, make room or choose a --prefix"
        mv "$STAGE"/unpacked/perfpipe-* "$STAGE/tree" 2>/dev/null || die "'$2' is not a perfpipe release"
        verify_tree "$2"
    }

    verify_tree() {
        (cd "$STAGE/tree" && sha256sum -c SHA256SUMS) >/dev/null 2>&1 ||
            die "files in '$1' do not match their checksums: nothing was installed" "fetch it again"
    }

    from_payload() {
        need sed base64
        if [ -n "$ON_STDIN" ]; then
            ON_STDIN=
            sed '1,/^#payload$/d'
        else
            sed '1,/^#payload$/d' "$0"
        fi >"$STAGE/payload" || die "cannot write in '$STORE'" "make room, or choose a --prefix"
        [ "$(sha256_of "$STAGE/payload")" = "$PAYLOAD_SHA256" ] ||
            die "this installer was cut short or altered (wrong checksum): nothing was installed" \
                "fetch it again"
        mkdir "$STAGE/dist" || exit 1
        base64 -d <"$STAGE/payload" | tar -xof - -C "$STAGE/dist" ||
            die "cannot write in '$STORE'" "make room, or choose a --prefix"
        rm "$STAGE/payload"
        set -- "$STAGE"/dist/*-"$ARCH".tar.gz
        [ -f "$1" ] || die "unsupported architecture '$ARCH': this installer has no build for it"
        unpack "$1" "${1##*/}"
        # kubectl-collect sends the other builds to nodes of their kind.
        [ -n "$PLUGIN_ONLY" ] || rm "$1"
        mv "$STAGE/dist" "$STAGE/tree/dist"
    }

    # from_tarball FILE NAME SUMS: SUMS is the list of checksums that stood beside it, if one did.
    from_tarball() {
        listed=$(name=${2##*/} awk '$2 == ENVIRON["name"] { print $1 }' "$3" 2>/dev/null)
        for wanted in $SHA256 $listed; do
            [ "$(sha256_of "$1")" = "$wanted" ] ||
                die "'$2' was cut short or altered (its checksum is not $wanted): nothing was installed" \
                    "fetch it again"
        done
        unpack "$1" "$2"
    }

    download() {
        if command -v curl >/dev/null; then
            curl -fsSL -o "$2" "$1"
        elif command -v wget >/dev/null; then
            wget -q -O "$2" "$1"
        else
            die "cannot download '$1': neither curl nor wget is installed" "copy the file here"
        fi
    }

    from_url() {
        download "$1" "$STAGE/download" || die "cannot download '$1': nothing was installed"
        path=${1%%\?*}
        download "${path%/*}/SHA256SUMS" "$STAGE/sums" 2>/dev/null || :
        from_tarball "$STAGE/download" "$path" "$STAGE/sums"
    }

    from_folder() {
        [ -z "$SHA256" ] || misuse "option '--sha256' is for a tarball"
        if [ -f "$1/bin/perfpipe" ]; then
            cp -R "$1/." "$STAGE/tree" || die "cannot copy '$1'"
            verify_tree "$1"
            return
        fi
        [ -f "$1/lib/make/dist.mk" ] || die "'$1' holds neither perfpipe's source nor a release" \
            "run the install.sh that 'make dist' writes, or give --from"
        command -v make >/dev/null || die "cannot build '$1': 'make' is not installed" \
            "install make and a C compiler, or use a release"
        say "building in '$1'"
        set -- make -s -C "$1" -j "$(nproc 2>/dev/null || echo 1)"
        "$@" tools >&2 || die "the build failed: nothing was installed"
        if ! "$@" "dist-tree-$ARCH" >/dev/null 2>&1; then
            say "linking dynamically, since a static library is missing"
            "$@" "dist-tree-$ARCH" STATIC= >&2 || die "the build failed: nothing was installed"
        fi
        cp -R "$4/build/dist/$ARCH" "$STAGE/tree" || die "cannot write in '$STORE'"
    }

    from_git() {
        command -v git >/dev/null || die "cannot clone '$1': 'git' is not installed" "install it, or use a release"
        git clone -q -- "$1" "$STAGE/source" >&2 || die "cannot clone '$1': nothing was installed"
        from_folder "$STAGE/source"
    }

    obtain() {
        [ ! -f "${FROM#file://}" ] || FROM=${FROM#file://}
        if [ -z "$FROM" ] && [ -n "$PAYLOAD_SHA256" ]; then
            from_payload
        elif [ -z "$FROM" ]; then
            from_folder "$(dirname "$0")"
        elif [ -f "$FROM" ]; then
            from_tarball "$FROM" "$FROM" "$(dirname "$FROM")/SHA256SUMS"
        elif [ -d "$FROM/bin" ]; then
            from_folder "$FROM"
        else
            case ${FROM%%\?*} in
            *://*.tar.gz | *://*.tgz) from_url "$FROM" ;;
            *://* | *@*:* | *.git) from_git "$FROM" ;;
            *) die "cannot read '$FROM': no such file" ;;
            esac
        fi
    }

    # The install

    try_tree() {
        [ -z "$PLUGIN_ONLY" ] || { rm "$STAGE/tree/ARCHITECTURE" && return; }
        built_for=$(cat "$STAGE/tree/ARCHITECTURE" 2>/dev/null) || built_for=$ARCH
        [ "$built_for" = "$ARCH" ] ||
            die "this release is for the architecture $built_for, and this machine is $ARCH" \
                "use the tarball for $ARCH"
        VERSION=$("$STAGE/tree/bin/perfpipe" --version) ||
            die "this release does not run here: nothing was installed"
        VERSION=${VERSION##* }
    }

    # replace_link TARGET LINK: by one rename. It moves into the folder, as old busybox has no mv -T.
    replace_link() {
        rm -f "$STAGE/links/${2##*/}"
        ln -s "$1" "$STAGE/links/${2##*/}" && mv -f "$STAGE/links/${2##*/}" "${2%/*}/"
    }

    is_our_link() {
        [ -L "$1" ] || return
        case $(readlink "$1") in
        */lib/perfpipe/*) ;;
        *) return 1 ;;
        esac
    }

    # link_in FOLDER NAME FILE: links to FILE of the current release, and replaces nobody else's.
    link_in() {
        target=$STORE/current/$3
        # A relative link still works when the prefix is copied or mounted elsewhere.
        for up in .. ../../..; do
            if [ "$1" != . ] && is_same "$1/$up/lib/perfpipe" "$STORE"; then
                target=$up/lib/perfpipe/current/$3
            fi
        done
        if [ ! -e "$1/$2" ] && [ ! -L "$1/$2" ]; then
            ln -s "$target" "$1/$2" 2>/dev/null
        elif ! is_our_link "$1/$2"; then
            say "left '$1/$2' alone: it is not ours"
            return 1
        elif [ "$(readlink "$1/$2")" != "$target" ]; then
            replace_link "$target" "$1/$2"
        fi
    }

    link_everything() {
        bash=$PREFIX/share/bash-completion/completions zsh=$PREFIX/share/zsh/site-functions
        mkdir -p "$PREFIX/bin" "$PREFIX/share/man/man1" "$bash" "$zsh" 2>/dev/null
        for file in "$STORE"/current/bin/*; do
            name=${file##*/}
            [ -z "$PLUGIN_ONLY" ] || [ "$name" = kubectl-collect ] || continue
            link_in "$PREFIX/bin" "$name" "bin/$name" || continue
            link_in "$bash" "$name" share/completions/perfpipe.bash
            [ ! -f "$STORE/current/share/man/$name.1" ] ||
                link_in "$PREFIX/share/man/man1" "$name.1" "share/man/$name.1"
        done
        link_in "$zsh" _perfpipe share/completions/_perfpipe
    }

    # Removes our links that lead nowhere.
    prune_links() {
        for link in "$PREFIX"/bin/* "$PREFIX"/share/man/man1/* "$PREFIX"/share/zsh/site-functions/* \
            "$PREFIX"/share/bash-completion/completions/* ./collect; do
            if [ ! -e "$link" ] && is_our_link "$link"; then rm -f "$link"; fi
        done
    }

    # A recording loads files until it ends, so the release before stays, and so does any in use.
    prune_releases() {
        for release in "$STORE"/release-*; do
            case ${release##*/} in
            "$1" | "$2") continue ;;
            esac
            [ -n "${running+set}" ] || running=$(find /proc/[0-9]*/exe -exec readlink {} \; 2>/dev/null)
            case $running in
            *"/${release##*/}/"*) ;;
            *) rm -rf "$release" ;;
            esac
        done
    }

    install_tree() {
        previous=$(readlink "$STORE/current")
        new=release-$VERSION-${STAGE##*.}
        mkdir "$STAGE/links" && mv "$STAGE/tree" "$STORE/$new" || exit 1
        if ! replace_link "$new" "$STORE/current"; then
            rm -rf "${STORE:?}/$new"
            die "cannot replace '$STORE/current': nothing was installed"
        fi
        link_everything
        prune_links
        prune_releases "$new" "$previous"
        if [ -n "$PLUGIN_ONLY" ]; then
            say "installed the kubectl plugin of perfpipe $VERSION in '$PREFIX': the rest runs on Linux"
            say "next: with '$PREFIX/bin' on your PATH, run 'kubectl collect POD'"
            return
        fi

        # In a checkout, ./collect is already there.
        if [ "$(readlink collect)" = bin/collect ] || link_in . collect bin/collect; then
            command=./collect
        elif is_our_link "$PREFIX/bin/collect"; then
            command=$PREFIX/bin/collect
        else
            command=$STORE/current/bin/collect
        fi
        [ -e collect ] || say "cannot make a ./collect link: '$PWD' is not writable"
        say "installed perfpipe $VERSION in '$PREFIX'"
        say "next: run '$command start', and press Ctrl-C"
    }

    uninstall() {
        [ -n "$CHOSEN" ] || PREFIX=$(find_installed)
        store=$PREFIX/lib/perfpipe
        [ -L "$store/current" ] || die "found no install to remove${CHOSEN:+ in $PREFIX}" \
            "name its folder with --prefix, as the user who installed it"
        rm -rf "$store/current" "$store"/release-* "$store"/stage.* ||
            die "cannot remove '$store'" "run this as the user who installed it"
        prune_links
        rmdir "$store" 2>/dev/null
        # A system's empty folders are part of its layout.
        case $PREFIX in
        /usr | /usr/local) ;;
        *)
            for folder in share/bash-completion/completions share/bash-completion share/man/man1 \
                share/man share/zsh/site-functions share/zsh share bin lib; do
                rmdir "$PREFIX/$folder" 2>/dev/null
            done
            ;;
        esac
        case $PREFIX in
        */perfpipe-[0-9]* | */.perfpipe) rmdir "$PREFIX" 2>/dev/null ;;
        esac
        say "removed perfpipe from '$PREFIX'"
    }

    # shellcheck disable=SC2317 # the trap calls it
    finish() {
        [ -z "$STAGE" ] || remove_stage
        # Otherwise curl adds a broken pipe to our own message.
        [ -z "$ON_STDIN" ] || [ -t 0 ] || cat >/dev/null
    }

    main() {
        PREFIX='' CHOSEN='' FROM='' SHA256='' UNINSTALL='' STAGE='' ON_STDIN=''
        if [ -n "$PAYLOAD_SHA256" ]; then
            case $0 in
            /dev/fd/* | /proc/self/fd/*) ;;
            *) grep -qs "^    PAYLOAD_SHA256=$PAYLOAD_SHA256" -- "$0" || ON_STDIN=yes ;;
            esac
        fi
        trap finish EXIT
        trap 'ON_STDIN= && exit 1' HUP INT TERM
        umask 022

        parse_options "$@"
        if [ -n "$UNINSTALL" ]; then
            uninstall
            return
        fi
        check_machine
        need mktemp sha256sum gzip tar
        choose_prefix
        obtain
        try_tree
        install_tree
    }

    main "$@"
    exit
}
