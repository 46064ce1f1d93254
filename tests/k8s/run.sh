#!/bin/sh
# usage: run.sh COMMAND [ARG]...
# Builds the images that the suites here use, and runs COMMAND on a node that has them.
set -eu

cd "${0%/*}/../.."
export TEST_CACHE="${TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perfpipe-tests}"
PATH=$TEST_CACHE/kubernetes/bin:$PATH:/usr/sbin:/sbin
for program in kube-apiserver kubelet kubectl etcd containerd runc busybox openssl ip jq bats; do
    command -v $program >/dev/null || {
        echo "make test-k8s: $program is not installed: see tests/packages/ship.list" >&2
        exit 1
    }
done

folder=$PWD/build/k8s
rm -rf "$folder"
mkdir -p "$folder/images" build/results

# image NAME USER ROOT: an archive in Docker's layout, for localhost/NAME:1.
image() {
    parts=$folder/parts/$1
    mkdir -p "$parts"
    tar -C "$3" -cf "$parts/layer.tar" .
    jq -n --arg user "$2" --arg layer "sha256:$(sha256sum <"$parts/layer.tar" | cut -c -64)" \
        --arg arch "$(dpkg --print-architecture)" '{architecture: $arch, os: "linux",
        config: {User: $user, Env: ["PATH=/bin"], Cmd: ["sleep", "2147483647"]},
        rootfs: {type: "layers", diff_ids: [$layer]}}' >"$parts/config.json"
    jq -n --arg tag "localhost/$1:1" '[{Config: "config.json", RepoTags: [$tag], Layers: ["layer.tar"]}]' \
        >"$parts/manifest.json"
    tar -C "$parts" -cf "$folder/images/$1.tar" manifest.json config.json layer.tar
}

root=$folder/root
mkdir -p "$root/bin"
cc -O2 -g -fno-omit-frame-pointer -static -o "$root/bin/hot" tests/workloads/hot.c
image bare 4242:4343 "$root"

mkdir -m 1777 "$root/tmp"
cp "$(command -v busybox)" "$root/bin/busybox"
chroot "$root" /bin/busybox --install -s /bin
image app '' "$root"

rm "$root/bin/hot"
image busybox '' "$root"
image pause '' "$root"

exec sh tests/k8s/node.sh "$folder" "$@"
