/* Takes what a profiler needs, as another agent would, prints "held" and waits.
 * Usage: hog counters | rings | breakpoints */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_event(struct perf_event_attr attr, int pid, int cpu)
{
    attr.size = sizeof attr;
    return syscall(SYS_perf_event_open, &attr, pid, cpu, -1, 0);
}

/* One pinned and exclusive event on a CPU starves every other. */
static int take_counters(void)
{
    struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE, .pinned = 1, .exclusive = 1};
    int taken = 0;
    while (open_event(cycles, -1, taken) >= 0)
        taken++;
    return taken;
}

static int take_breakpoints(void)
{
    static long watched;
    struct perf_event_attr breakpoint = {.type = PERF_TYPE_BREAKPOINT,
                                         .bp_type = HW_BREAKPOINT_W,
                                         .bp_addr = (unsigned long)&watched,
                                         .bp_len = sizeof watched};
    int taken = 0;
    while (open_event(breakpoint, -1, 0) >= 0)
        taken++;
    return taken;
}

/* Uses up this user's allowance of locked memory. */
static int take_rings(void)
{
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .disabled = 1, .exclude_kernel = 1};
    int taken = 0;
    for (size_t pages = 128; pages && taken < 10000;) {
        int fd = open_event(clock, 0, -1);
        void *ring = mmap(NULL, (pages + 1) * getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
        close(fd);
        if (ring == MAP_FAILED)
            pages /= 2;
        else
            taken++;
    }
    return taken;
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    int taken = strcmp(what, "counters") == 0      ? take_counters()
                : strcmp(what, "breakpoints") == 0 ? take_breakpoints()
                                                   : take_rings();
    if (!taken) {
        perror("hog");
        return 1;
    }
    puts("held");
    fflush(stdout);
    pause();
    return 0;
}
