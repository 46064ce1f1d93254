/* Works for a moment in outermost, and in two functions that are inlined into it. */
#define INLINED static inline __attribute__((always_inline))

static volatile unsigned long sink;

INLINED void innermost(void)
{
    for (int i = 0; i < 300; i++)
        sink += i;
}

INLINED void middle(void)
{
    innermost();
    for (int i = 0; i < 200; i++)
        sink ^= i;
}

__attribute__((noipa)) void outermost(void)
{
    for (volatile int i = 0; i < 100; i++)
        sink *= 3;
    middle();
}

int main(void)
{
    for (int i = 0; i < 500000; i++)
        outermost();
    return 0;
}
