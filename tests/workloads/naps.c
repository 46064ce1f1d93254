/* Sleeps in nap, 20 ms at a time, for good. */
#include <unistd.h>

static volatile int naps;

__attribute__((noipa)) void nap(void)
{
    usleep(20000);
    naps++;
}

int main(void)
{
    for (;;)
        nap();
}
