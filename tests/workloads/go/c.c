// go:build cgo

/* The C that the Go program calls. It keeps no frame pointers. */
#define KEEP __attribute__((noipa))

void back(void);

KEEP static void c_leaf(void)
{
    for (volatile long i = 0; i < 300000; i++)
        continue;
}

KEEP void c_mid(void)
{
    c_leaf();
    __asm__ volatile("");
}

KEEP void c_calls_back(void)
{
    back();
    __asm__ volatile("");
}
