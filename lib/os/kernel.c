#include "os/kernel.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

enum {
    SYSCTL_LIMIT = 4096,
    COMMAND_LINE_LIMIT = 1 << 16,
    MODULES_LIMIT = 4 << 20,
    /* The first symbols can be per-CPU offsets, which are small or zero for any reader. */
    SYMBOLS_LOOKED_AT = 5000,
};

long kernel_sysctl(const char *name, long otherwise)
{
    char *path = xformat("/proc/sys/kernel/%s", name), *end;
    struct buf text = {0};
    read_file(path, SYSCTL_LIMIT, &text);
    long value = strtol(buf_cstr(&text), &end, 10);
    if (end == buf_cstr(&text))
        value = otherwise;
    buf_free(&text);
    free(path);
    return value;
}

bool kernel_booted_with(const char *text)
{
    struct buf line = {0};
    read_file("/proc/cmdline", COMMAND_LINE_LIMIT, &line);
    bool found = strstr(buf_cstr(&line), text);
    buf_free(&line);
    return found;
}

void kernel_boot_id(struct buf *out)
{
    read_file("/proc/sys/kernel/random/boot_id", SYSCTL_LIMIT, out);
}

int kernel_open_load(void)
{
    return open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
}

u64 kernel_newest_pid(int load_fd)
{
    char text[128] = "";
    const char *field = pread(load_fd, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return field ? strtoull(field, NULL, 10) : 0;
}

enum kernel_addresses kernel_addresses(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    enum kernel_addresses found = KERNEL_ADDRESSES_MISSING;
    char line[1024];
    if (!symbols)
        return found;
    for (int i = 0; found != KERNEL_ADDRESSES_SHOWN && i < SYMBOLS_LOOKED_AT &&
                    fgets(line, sizeof line, symbols);
         i++)
        found = strtoull(line, NULL, 16) ? KERNEL_ADDRESSES_SHOWN : KERNEL_ADDRESSES_HIDDEN;
    fclose(symbols);
    return found;
}

/* It is near the top of a file that takes a tenth of a second to read whole. */
u64 kernel_start(char name[KERNEL_START_NAME_SIZE])
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return 0;
    u64 start = 0;
    for (char line[1024]; fgets(line, sizeof line, symbols);) {
        char *end;
        u64 address = strtoull(line, &end, 16);
        const char *symbol = strrchr(end, ' ');
        if (symbol && (!strcmp(symbol, " _text\n") || !strcmp(symbol, " _stext\n"))) {
            snprintf(name, KERNEL_START_NAME_SIZE, "%.*s", (int)strlen(symbol) - 2, symbol + 1);
            start = address;
            break;
        }
    }
    fclose(symbols);
    return start;
}

/* A line is: NAME SIZE USERS DEPENDENTS STATE ADDRESS */
void kernel_each_module(void (*visit)(const char *name, u64 start, u64 size, const void *context),
                        const void *context)
{
    struct buf text = {0};
    read_file("/proc/modules", MODULES_LIMIT, &text);
    for (char *rest = buf_cstr(&text), *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        const char *address = line ? strstr(line, " 0x") : NULL;
        u64 start = address ? strtoull(address, NULL, 16) : 0;
        if (start)
            visit(name, start, strtoull(line, NULL, 10), context);
    }
    buf_free(&text);
}
