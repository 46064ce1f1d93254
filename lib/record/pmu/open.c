#include "record/pmu/open.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/pmu/host.h"

/* The kernel refuses unknown flags with EINVAL before it looks at any permission. */
static void call_with_bad_flags(void)
{
    syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL);
}

static bool call_is_fatal(void)
{
    static int known;
    if (!known)
        known = host_seccomp_kills(call_with_bad_flags) ? 1 : -1;
    return known > 0;
}

int pmu_open_intercepted(void)
{
    if (call_is_fatal())
        return EPERM;
    call_with_bad_flags();
    return errno == EINVAL ? 0 : errno;
}

int pmu_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
             unsigned long flags)
{
    /* The kernel writes to the attr when it dislikes the size. */
    struct perf_event_attr copy = *attr;
    /* Newer kernels count a kernel call chain as kernel access, even where it would be empty. */
    copy.exclude_callchain_kernel |= copy.exclude_kernel;
    if (call_is_fatal()) {
        errno = EPERM;
        return -EPERM;
    }
    int fd = syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int pmu_try_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
    struct perf_event_attr off = *attr;
    off.disabled = 1;
    int fd = pmu_open(&off, pid, cpu, -1, 0);
    if (fd < 0)
        return fd;
    close(fd);
    return 0;
}

struct perf_event_attr pmu_modest_attr(u32 type, u64 config)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = type,
                                    .config = config,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
}
