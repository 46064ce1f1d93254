// On SIGUSR1 it keeps memory from new, between calls of new that throw. It prints how many it
// caught.
#include <csignal>
#include <cstdio>
#include <new>
#include <unistd.h>

static char *volatile sink;
static volatile size_t too_much = size_t(1) << 60;

extern "C" __attribute__((noipa)) void keep_by_new()
{
    sink = new char[1 << 20];
}
extern "C" __attribute__((noipa)) void drop_by_delete()
{
    delete[](sink = new char[1 << 20]);
}

int main()
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, nullptr);
    setvbuf(stdout, nullptr, _IONBF, 0);
    puts("ready");
    sigwaitinfo(&go, nullptr);
    int caught = 0;
    for (int i = 0; i < 20; i++) {
        try {
            sink = new char[too_much];
        } catch (const std::bad_alloc &) {
            caught++;
        }
        keep_by_new();
        drop_by_delete();
    }
    printf("caught %d\ndone\n", caught);
    pause();
}
