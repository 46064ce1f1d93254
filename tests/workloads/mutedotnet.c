/* Looks like a .NET runtime from outside, burns CPU, and never answers its diagnostics socket. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int map_named(const char *name)
{
    int fd = memfd_create(name, 0);
    return fd >= 0 && ftruncate(fd, 4096) == 0 &&
           mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0) != MAP_FAILED;
}

int main(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/tmp/dotnet-diagnostic-%d-1-socket",
             getpid());
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (!map_named("/Microsoft.NETCore.App/9.0.0/libcoreclr.so") || !map_named("doublemapper") ||
        !map_named("/System.Runtime.dll") || nice(10) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 16) < 0)
        return 1;
    for (volatile unsigned long spins = 0;; spins++)
        if (spins % 1000000 == 0)
            usleep(5000);
}
