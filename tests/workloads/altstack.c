/* All the time goes to a signal handler that runs on an alternate stack. */
#include <signal.h>
#include <stdlib.h>

#define FRAME __attribute__((noipa))

static volatile unsigned long sink;

FRAME static void in_handler(void)
{
    volatile unsigned long x = 1;
    for (long i = 0; i < 3000000; i++)
        x = x * 31 + i;
    sink = x;
}

FRAME static void handler(int number)
{
    in_handler();
    sink += number;
}

FRAME static void interrupted(void)
{
    raise(SIGUSR1);
    sink++;
}

int main(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (int i = 0; i < 100000; i++)
        interrupted();
}
