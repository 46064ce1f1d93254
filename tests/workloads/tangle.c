/* CPU-bound, with 20,000 distinct stacks of about 28 frames among 64 functions. Prints the
 * percentage of its time that was not lost to interruptions. It takes the median of 256 equal calls
 * for an undisturbed one, so the figure does not drift with the machine's speed.
 * Usage: tangle SECONDS */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef unsigned long step(unsigned long path, int depth);
static step *const steps[64];

#define EIGHT(X, a) X(a##0) X(a##1) X(a##2) X(a##3) X(a##4) X(a##5) X(a##6) X(a##7)
#define EACH(X) \
    EIGHT(X, 0) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5) EIGHT(X, 6) EIGHT(X, 7)
#define NAME(n) tangled_step_##n,
#define DEFINE(n)                                                                        \
    __attribute__((noipa)) unsigned long tangled_step_##n(unsigned long path, int depth) \
    {                                                                                    \
        path = path * 6364136223846793005 + 1442695040888963407;                         \
        if (depth)                                                                       \
            return steps[path >> 58](path, depth - 1) + 1;                               \
        for (int i = 0; i < 20000; i++)                                                  \
            path = path * path + i;                                                      \
        volatile unsigned long kept = path;                                              \
        return kept;                                                                     \
    }

EACH(DEFINE)
static step *const steps[64] = {EACH(NAME)};

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

int main(int argc, char **argv)
{
    double began = now(), last = began, seconds = argc > 1 ? atof(argv[1]) : 5;
    double lengths[256], useful = 0;
    for (long calls = 0; last < began + seconds;) {
        for (int i = 0; i < 256; i++, calls++) {
            steps[0](calls % 20000, 21 + calls % 20000 % 9);
            lengths[i] = -last;
            lengths[i] += last = now();
        }
        qsort(lengths, 256, sizeof *lengths, compare);
        useful += 256 * lengths[128];
    }
    printf("%.3f\n", 100 * useful / (last - began));
    return 0;
}
