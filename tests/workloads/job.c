/* A fixed amount of work, a third each in parse, solve and render, all under main > run.
 * Usage: job ROUNDS [PERCENT]: with PERCENT, solve also calls validate, which adds that much. */
#include <stdlib.h>

static volatile unsigned long sink;

/* The volatile local forces a stack frame, and loops that are aligned alike run alike. */
#define STEP(name)                                            \
    __attribute__((noipa, aligned(64))) void name(long count) \
    {                                                         \
        volatile unsigned long x = 1;                         \
        for (long i = 0; i < count; i++)                      \
            x = x * 31 + i;                                   \
        sink = x;                                             \
    }

STEP(parse)
STEP(search)
STEP(validate)
STEP(render)

__attribute__((noipa)) void solve(long unit, long percent)
{
    search(unit);
    validate(3 * unit * percent / 100);
    sink++;
}

__attribute__((noipa)) void run(long unit, long percent)
{
    parse(unit);
    solve(unit, percent);
    render(unit);
    sink++;
}

int main(int argc, char **argv)
{
    long rounds = atol(argv[1]), percent = argc > 2 ? atol(argv[2]) : 0;
    /* Rounds of one length could fall in step with the sampling clock. */
    for (long round = 0; round < rounds; round++)
        run(200000 + round * 7919 % 200003, percent);
    return 0;
}
