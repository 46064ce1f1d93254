/* Page faults at two speeds, so that a recording at a fixed frequency has periods that vary.
 * slow_faults takes 1,000 faults and most of the time; quick_faults takes 19,000. */
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
    PAGE = 4096,
    SLOW = 1000,
    QUICK = 19000,
};

__attribute__((noinline)) static void slow_faults(volatile char *pages)
{
    for (size_t i = 0; i < SLOW; i++) {
        pages[i * PAGE] = 1;
        for (volatile int spin = 0; spin < 300000; spin++)
            continue;
    }
}

__attribute__((noinline)) static void quick_faults(volatile char *pages)
{
    for (size_t i = 0; i < QUICK; i++)
        pages[i * PAGE] = 1;
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    char *pages = mmap(NULL, (size_t)(SLOW + QUICK) * PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return 1;
    slow_faults(pages);
    quick_faults(pages + (size_t)SLOW * PAGE);
    return 0;
}
