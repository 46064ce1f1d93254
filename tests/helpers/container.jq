# Makes runc's config.json from the NAME=VALUE settings of container.bash.

($ARGS.positional | map(capture("^(?<key>[^=]*)=(?<value>[\\s\\S]*)$"))) as $settings
| def all_of($name): [$settings[] | select(.key == $name).value];
  def last_of($name): all_of($name) | last;
  def words($name): all_of($name) | map(split(",")[]);

  (last_of("uid") // "0" | tonumber) as $uid
| (if words("cap-drop") | index("ALL")
   then all_of("cap-add")[1:] | map(split(",")[])
   else words("cap-add") - words("cap-drop") end
   | unique | map("CAP_" + .)) as $caps
| ({x86_64: "amd64", aarch64: "arm64"}[$machine]) as $arch

# An engine keeps the rules that fit the container's capabilities and architecture.
| def fits:
    ((.includes.caps // []) - $caps == [])
    and ((.excludes.caps // []) | . - $caps == .)
    and (.includes.arches // [$arch] | index($arch));
  def deny_perf($errno):
    {defaultAction: "SCMP_ACT_ALLOW",
     syscalls: [{names: ["perf_event_open"], action: "SCMP_ACT_ERRNO", errnoRet: $errno}]};
  def seccomp:
    if . == "none" then null
    elif . == "eperm" then deny_perf(1)
    elif . == "enosys" then deny_perf(38)
    elif . == "default" then
      $profile[0] | {defaultAction, defaultErrnoRet,
                     syscalls: [.syscalls[] | select(fits) | {names, action, errnoRet, args}]}
    else error("unknown seccomp profile \(.)") end;
  def filesystem($type; $path; $options):
    {type: $type, source: $type, destination: $path, options: $options};

{
  ociVersion: "1.0.2",
  hostname: last_of("id")[:12],
  root: {path: "rootfs", readonly: (last_of("read-only") != null)},
  process: {
    args: all_of("argument"),
    env: (["HOME=" + (if $uid == 0 then "/root" else "/" end)] + all_of("env")),
    cwd: (last_of("cwd") // "/out"),
    user: {uid: $uid, gid: $uid},
    capabilities: ({bounding: $caps}
                   + if $uid == 0 then {effective: $caps, permitted: $caps} else {} end),
    rlimits: (all_of("rlimit") | map(split("=")
      | {type: ("RLIMIT_" + .[0]), soft: (.[1] | tonumber), hard: (.[1] | tonumber)}))
  },
  mounts: ([
    filesystem("proc"; "/proc"; []),
    filesystem("tmpfs"; "/dev"; ["nosuid", "mode=755"]),
    filesystem("devpts"; "/dev/pts"; ["newinstance", "ptmxmode=0666"]),
    filesystem("tmpfs"; "/dev/shm"; ["nosuid", "noexec", "nodev", "mode=1777", "size=64m"]),
    filesystem("sysfs"; "/sys"; ["ro"]),
    filesystem("cgroup"; "/sys/fs/cgroup"; ["ro"])]
    + (all_of("tmpfs") | map(split(":")
       | filesystem("tmpfs"; .[0]; ["mode=1777"] + (.[1] // "" | split(",")))))
    + (all_of("mount") | map(split(":")
       | {type: "bind", source: .[0], destination: .[1],
          options: (["bind"] + (.[2] // "" | split(",")))}))),
  linux: {
    # A relative path is below the caller's own cgroup.
    cgroupsPath: "docker-\(last_of("id")).scope",
    namespaces: ([{type: "mount"}, {type: "ipc"}, {type: "uts"},
                  {type: "pid"} + (last_of("pid-of") | if . then {path: "/proc/\(.)/ns/pid"} else {} end)]
                 + if last_of("network") == "host" then [] else [{type: "network"}] end),
    maskedPaths: ["/proc/kcore", "/proc/keys", "/proc/timer_list", "/sys/firmware"],
    readonlyPaths: ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"],
    seccomp: (last_of("seccomp") // "none" | seccomp)
  }
}
