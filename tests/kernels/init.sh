#!/bin/busybox sh
# A guest's first process. It runs each line of the console, "TAG SCRIPT" with the script in base64,
# and answers "@TAG STATUS OUTPUT ." with the output in base64.

/bin/busybox --install -s /bin
export PATH=/usr/local/bin:/usr/bin:/bin HOME=/root
mkdir -p /proc /sys /dev /etc /run /root
mkdir -m 1777 /tmp /out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
printf '%s\n' root:x:0:0::/root:/bin/sh user:x:1000:1000::/out:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: user:x:1000: >/etc/group
sysctl kernel.perf_event_paranoid kernel.perf_event_mlock_kb kernel.kptr_restrict \
    kernel.yama.ptrace_scope >/run/settings
: >/tmp/spawned
chmod 666 /tmp/spawned
cd /out || exit

stty raw -echo
echo '@boot 0  .'
while read -r tag script; do
    echo "$script" | base64 -d >/run/script
    sh -e /run/script </dev/null >"/run/output.$tag" 2>&1
    status=$?
    printf '\n@%s %s %s .\n' "$tag" "$status" "$(base64 "/run/output.$tag" | tr -d '\n')"
done
