#!/usr/bin/env bats
# Where the names of native code come from, and that they are never another file's.

load ../helpers/common
load ../helpers/collect
load ../helpers/container
load ../helpers/binaries

@test "a running program is named though its file was deleted, or replaced by another" {
    local recorder
    for recorder in perf builtin; do
        cp "$(workload hot.c)" app
        spawn ./app 600
        wait_for_cpu "$PID" 10
        rm app
        [ "$recorder" = perf ] || cp "$(impostor)" app
        record_pid t "$PID" 300 --force --recorder "$recorder"
        kill -KILL "$PID"
        fold t
        has_hot_names
        rm -f app
    done
}

@test "two programs that have one path in turn keep their own names, with build-ids or none" {
    local flag
    for flag in -Wl,--build-id -Wl,--build-id=none; do
        cp "$(workload hot.c -fno-omit-frame-pointer "$flag")" first
        cp "$(impostor "$flag")" second
        profile -- sh -c 'mv first app; ./app 0.4; mv second app; ./app 0.4'
        between 20 "$(share t.folded ';outer;hot_[ab]')" 80
        between 20 "$(share t.folded ';outer;wrong_[ab]')" 80
    done
}

@test "libraries that are loaded in turn at one address keep their own names" {
    local build=(plugins.c -fno-omit-frame-pointer -shared -fPIC)
    cp "$(workload "${build[@]}" -DNAME=hot_a -DTURNS=30000000)" a.so
    cp "$(workload "${build[@]}" -DNAME=hot_b -DTURNS=10000000)" b.so
    collect start t -- "$(workload plugins.c)" 15 ./a.so ./b.so >addresses
    [ "$(sort -u addresses | wc -l)" = 1 ]
    run -0 collect view t.trace.zip
    [[ $output =~ a\.so\ +hot_a && $output =~ b\.so\ +hot_b ]]
    [[ ! $output =~ a\.so\ +hot_b && ! $output =~ b\.so\ +hot_a ]]
    between 95 "$(verdict t .named_percent)" 100
}

@test "a program on overlayfs, in a mount namespace that has gone, is named" {
    need_root
    mkdir lower scratch merged
    cp "$(workload hot.c -fno-omit-frame-pointer -Wl,--build-id=none)" lower/app
    profile -- unshare -m sh -c 'mount -t tmpfs none scratch && mkdir scratch/u scratch/w &&
        mount -t overlay none -o lowerdir=lower,upperdir=scratch/u,workdir=scratch/w merged &&
        exec merged/app 0.6'
    has_hot_names
}

@test "a stripped program has its module for a name, and never a neighbour's" {
    strip_hot
    profile -- ./app 0.3
    between 90 "$(share t.folded ';\[app\] [0-9]+$')" 100
}

@test "a stripped program is named from .dynsym" {
    objcopy --strip-all "$(workload hot.c -fno-omit-frame-pointer -rdynamic)" app
    profile -- ./app 0.3
    has_hot_names
}

@test "a stripped program is named from its MiniDebugInfo" {
    need xz
    strip_hot
    objcopy --strip-debug app.debug mini
    xz mini
    objcopy --add-section .gnu_debugdata=mini.xz app
    profile -- ./app 0.3
    has_hot_names
}

@test "a stripped program is named through .gnu_debuglink, unless that leads to another build" {
    strip_hot
    objcopy --add-gnu-debuglink=app.debug app
    profile -- ./app 0.3
    has_hot_names
    objcopy --only-keep-debug "$(impostor)" app.debug
    profile -- ./app 0.3
    has_no_hot_names
}

@test "a stripped program is named from its container's own debug folder" {
    need_containers
    objcopy --strip-all "$(workload hot.c -fno-omit-frame-pointer -static)" app
    local id
    id=$(build_id_of app)
    container_start --file "$PWD/app:/app" \
        --file "$(workload hot.c -fno-omit-frame-pointer -static):/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" \
        -- /app 600
    record_pid t "$CONTAINER_PID" 300
    fold t
    has_hot_names
}

@test "the vdso and the kernel are named" {
    need_root
    profile -- "$(workload stacks.c -fno-builtin)" 1 vdso
    between 1 "$(weight t.folded ';in_vdso;.*clock_gettime.*;(__vdso_|__kernel_)?clock_gettime')" 100000
    profile -- dd if=/dev/zero of=/dev/null bs=64k count=100000
    between 30 "$(share t.folded ';vfs_read')" 100
    (($(unzip -p t.trace.zip "*/kallsyms" | wc -l) < $(wc -l </proc/kallsyms) / 20))
    # dd itself is stripped.
    between 99 "$(verdict t '.named_percent +
        ([.unnamed_modules[] | select(.module | endswith("/dd")).percent] | add)')" 101
}

@test "an archive holds only the sampled part of the C library's symbols" {
    profile -- "$(workload stacks.c)" 0.5 qsort
    between 50 "$(share t.folded ';in_qsort;.*qsort')" 100
    between 1 "$(unzip -p t.trace.zip '*/elf' | grep -ac __libc_start_main)" 1000
    [ "$(unzip -p t.trace.zip '*/elf' | grep -ac getaddrinfo)" = 0 ]
}

@test "C++ names keep their scope and template arguments, and lose their parameters" {
    profile -- "$(workload shapes.cc)" 1
    between 10 "$(share t.folded ';sort_by_area;.*Square::area [0-9]+$')" 100
    between 1 "$(weight t.folded ';std::__introsort_loop<__gnu_cxx::__normal_iterator<long\*')" 100000
    [ "$(weight t.folded ';_Z')" = 0 ]
}

@test "Rust's names are demangled in both of its schemes, without their hashes" {
    local legacy=_ZN4shop4cart5total17h0123456789abcdefE v0=_RNvNtCs1234_4shop4cart3tax
    profile -- "$(workload hot.c -fno-omit-frame-pointer "-Dhot_a=$legacy" "-Dhot_b=$v0")" 0.3
    between 50 "$(share t.folded ';outer;shop::cart::total [0-9]+$')" 90
    between 10 "$(share t.folded ';outer;shop::cart::tax [0-9]+$')" 50
}

@test "a container that is killed and deleted keeps its names, beside another file at that path" {
    need_containers
    cp "$(impostor -static)" app
    local recorder
    for recorder in perf builtin; do
        container_start --file "$(workload hot.c -fno-omit-frame-pointer -static):$PWD/app" -- "$PWD/app" 600
        start_recording t --force --container "${CONTAINER:0:12}" --recorder "$recorder"
        wait_for_cpu "$CONTAINER_PID" 1200
        container_delete
        await_recording
        was_saved
        is_good t 5
        [ "$(weight t.folded wrong_)" = 0 ]
    done
}

@test "--container knows the cgroup paths of Docker, containerd, CRI-O and Podman, v1 and v2" {
    need_containers
    container_start
    local own=$CONTAINER_CGROUP v1 root shape id found=0
    v1=$(findmnt -n -o TARGET -t cgroup -O pids | head -n 1)
    for root in "$own" ${v1:+"$v1$(sed -n 's/^[0-9]*:pids://p' "/proc/$CONTAINER_PID/cgroup")"}; do
        for shape in docker/ID system.slice/docker-ID.scope machine.slice/libpod-ID.scope/container \
            kubepods/burstable/pod0f6e1c2a-77aa-4b0e-9d55-0123456789ab/ID \
            kubepods.slice/kubepods-pod0f6e1c2a_77aa.slice/{cri-containerd,crio}-ID.scope; do
            id=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
            mkdir -p "$root/${shape/ID/$id}" "$root/crio-conmon-$id.scope"
            spawn sleep 600
            echo "$PID" >"$root/${shape/ID/$id}/cgroup.procs"
            spawn sleep 600
            echo "$PID" >"$root/crio-conmon-$id.scope/cgroup.procs"
            [ "$(proctarget --container "${id:0:12}" --pids)" = "${SPAWNED[-2]}" ] || fail "$shape in $root"
            found=$((found + 1))
        done
    done
    common_teardown
    between 6 "$found" 12
    run -1 proctarget --container ffffffffffff --pids
    contains "$output" ffffffffffff
}
