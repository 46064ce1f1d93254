#!/bin/sh
# usage: node.sh FOLDER COMMAND [ARG]...
# Runs COMMAND on a real one-node Kubernetes, then removes it all. The node has its own pid, network,
# mount and cgroup namespaces, and no network but loopback. It has no scheduler, so pods need
# `nodeName: node`. Each FOLDER/images/NAME.tar is loaded; one must provide localhost/pause:1.
# Only FOLDER, its parent, /run and /var/tmp can be written. The daemons' logs stay in FOLDER/log.
set -eu

# The API server refuses to advertise 127.0.0.1. This address exists only on the node's own loopback.
ADDRESS=192.0.2.1
STATE=/run/node

# Prints each of our cgroups as CONTROLLERS:MOUNT_POINT:PATH.
own_cgroups() {
    while IFS=: read -r _ controllers path; do
        name=${controllers#name=}
        echo "$controllers:/sys/fs/cgroup/${name:-unified}:${path%/}"
    done </proc/self/cgroup
}

remove_node() {
    [ -z "$node" ] || { kill -KILL "$node" && wait "$node"; } 2>/dev/null || :
    for cgroup in $cgroups; do
        tries=0
        until find "$cgroup" -depth -type d -delete 2>/dev/null || [ ! -d "$cgroup" ]; do
            [ $((tries += 1)) -lt 100 ] || { echo "node.sh: cannot remove $cgroup" >&2 && break; }
            sleep 0.1
        done
    done
}

outside() {
    if [ "$(id -u)" != 0 ] || [ ! -d /sys/fs/cgroup/unified ]; then
        echo "node.sh: the node needs root, and cgroup v1 beside v2 (/sys/fs/cgroup/unified)" >&2
        exit 1
    fi
    node='' cgroups=''
    trap remove_node EXIT
    trap 'exit 1' INT TERM HUP
    mkdir -p "$1/log"
    for entry in $(own_cgroups); do
        cgroup=$(echo "${entry#*:}" | tr -d :)/perfpipe-node.$$
        mkdir "$cgroup"
        cgroups="$cgroups $cgroup"
        [ "${entry%%:*}" != cpuset ] || for file in cpus mems; do
            cat "$cgroup/../cpuset.$file" >"$cgroup/cpuset.$file"
        done
    done
    OUTER_PID_NAMESPACE=$(readlink /proc/self/ns/pid)
    export OUTER_PID_NAMESPACE
    (
        for cgroup in $cgroups; do echo 0 >"$cgroup/cgroup.procs"; done
        exec env --default-signal unshare --pid --net --mount --uts --ipc --cgroup --mount-proc \
            --fork --kill-child sh "$0" "$@"
    ) &
    node=$!
    wait "$node"
}

await() {
    tries=0
    until "$@" >/dev/null 2>&1; do
        [ $((tries += 1)) -lt 600 ] || { echo "node.sh: gave up on '$*': see $FOLDER/log" >&2 && exit 1; }
        sleep 0.2
    done
}

# Nothing that the daemons do may reach the machine's files, cgroups or sysctls.
fence() {
    hierarchies=$(own_cgroups)
    mount --bind "${FOLDER%/*}" "${FOLDER%/*}"
    mount -o remount,bind,ro /
    # The checkout and the cache may lie in a folder that is about to be covered.
    exec 8<"$CHECKOUT" 9<"$CACHE"
    for folder in /run /var/lib /var/log /var/tmp /sys/fs/cgroup; do mount -t tmpfs tmpfs $folder; done
    mkdir -p "$CHECKOUT" "$CACHE"
    mount --no-canonicalize --rbind /proc/self/fd/8 "$CHECKOUT"
    mount --no-canonicalize --rbind /proc/self/fd/9 "$CACHE"
    exec 8<&- 9<&-
    echo "$hierarchies" | while IFS=: read -r controllers point _; do
        mkdir -p "$point"
        case $controllers in
        '') mount -t cgroup2 cgroup2 "$point" ;;
        name=*) mount -t cgroup -o "none,$controllers" cgroup "$point" ;;
        *) mount -t cgroup -o "$controllers" cgroup "$point" ;;
        esac
    done
    mkdir $STATE
    mount --bind -o ro /proc/sys /proc/sys
    # The kubelet would set these, and is shown files that say it need not.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        file=$(mktemp -p $STATE)
        echo "${setting#*=}" >"$file"
        mount --bind "$file" "/proc/sys/${setting%=*}"
    done
    mount --bind /dev/null /dev/kmsg
    hostname node
    ip link set lo up
    ip address add $ADDRESS/32 dev lo
}

configure() {
    cp -R "$HERE/config/." .
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate 2>/dev/null
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >tokens
    kubectl config set-cluster node --server https://127.0.0.1:6443 --certificate-authority certificate
    kubectl config set-credentials admin --token "$token"
    kubectl config set-context node --cluster node --user admin
    kubectl config use-context node
}

start_daemons() {
    etcd --data-dir etcd --unsafe-no-fsync >"$FOLDER/log/etcd" 2>&1 &
    containerd -c containerd.toml >"$FOLDER/log/containerd" 2>&1 &
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
        --advertise-address $ADDRESS --service-cluster-ip-range 192.0.2.128/25 \
        --tls-cert-file certificate --tls-private-key-file key --token-auth-file tokens \
        --authorization-mode RBAC --service-account-issuer test \
        --service-account-key-file certificate --service-account-signing-key-file key \
        --allow-privileged --disable-admission-plugins ServiceAccount --kubelet-preferred-address-types InternalIP \
        >"$FOLDER/log/apiserver" 2>&1 &
    await test -S /run/containerd/containerd.sock
    for image in "$FOLDER"/images/*.tar; do ctr -n k8s.io images import "$image" >/dev/null; done
    await kubectl get --raw /readyz
    kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip $ADDRESS >"$FOLDER/log/kubelet" 2>&1 &
    await kubectl get node/node namespace/default
}

inside() {
    FOLDER=$(realpath "$1") HERE=$(realpath "${0%/*}") caller=$PWD
    CHECKOUT=${HERE%/tests/k8s} CACHE=$(realpath "$TEST_CACHE")
    shift
    fence
    export HOME=$STATE KUBECONFIG=$STATE/kubeconfig TMPDIR=/var/tmp
    unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy
    cd $STATE
    configure >/dev/null
    start_daemons
    cd "$caller"
    # As pid 1, this shell stays to reap what the daemons leave.
    status=0
    "$@" || status=$?
    exit $status
}

if [ $$ = 1 ] && [ -n "${OUTER_PID_NAMESPACE-}" ]; then inside "$@"; else outside "$@"; fi
