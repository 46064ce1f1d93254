/* A library to preload into Node. At its first output, which comes after V8 has checked its own
 * version, it changes the minor version that V8 exports to 99. */
#include <sys/syscall.h>
#include <unistd.h>

extern int _ZN2v88internal7Version6minor_E;

ssize_t write(int fd, const void *data, size_t size)
{
    if (fd == STDOUT_FILENO)
        _ZN2v88internal7Version6minor_E = 99;
    return syscall(SYS_write, fd, data, size);
}
