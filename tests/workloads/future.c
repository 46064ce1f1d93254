/* A library to preload into Ruby or PHP. At the program's first output it changes the version that
 * the interpreter exports to one that does not exist. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void overwrite(int *place, int value)
{
    uintptr_t page = (uintptr_t)getpagesize();
    if (mprotect((void *)((uintptr_t)place / page * page), page, PROT_READ | PROT_WRITE) == 0)
        *place = value;
}

ssize_t write(int fd, const void *data, size_t size)
{
    int *ruby = dlsym(RTLD_DEFAULT, "ruby_api_version");
    int ***php_modules = dlsym(RTLD_DEFAULT, "module_registry");
    if (fd == STDOUT_FILENO && ruby)
        overwrite(&ruby[1], 99);
    if (fd == STDOUT_FILENO && php_modules)
        overwrite(&php_modules[2][0][1], 20990101); /* the first module's API version */
    return syscall(SYS_write, fd, data, size);
}
