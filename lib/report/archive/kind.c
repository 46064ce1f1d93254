/* Tells the kinds of trace apart by their first bytes. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "report/archive/tracezip.h"

/* perf.data that we cannot read is still "perf": its reader has the better words for it. */
static const struct {
    const char *magic;
    const char *kind;
    const char *unpacker;
} signatures[] = {
    {"PK\3\4", "zip", NULL},       {"PK\5\6", "zip", NULL},
    {"PERFILE2", "perf", NULL},    {"2ELIFREP", "perf", NULL},
    {"PERFFILE", "perf", NULL},    {"Nettrace", "nettrace", NULL},
    {"\x1f\x8b", "encoded", NULL}, {"\xff\xfe", "encoded", NULL},
    {"\xfe\xff", "encoded", NULL}, {"\x28\xb5\x2f\xfd", NULL, "unzstd"},
    {"\3757zXZ", NULL, "unxz"},
};

static int refuse(const char *path, const char *why, struct error *err)
{
    fail(err, EINVAL, "'%s' is not an archive, perf.data or 'perf script' text: %s", path, why);
    error_fix(err, "name the NAME.trace.zip that 'collect start' wrote");
    return -EINVAL;
}

static int print_by_contents(const char *path, const char *front, size_t size, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        if (!starts_with(front, signatures[i].magic))
            continue;
        if (signatures[i].kind) {
            puts(signatures[i].kind);
            return 0;
        }
        refuse(path, "it is compressed", err);
        error_fix(err, "unpack it with %s first", signatures[i].unpacker);
        return -EINVAL;
    }
    if (!size)
        return refuse(path, "it is empty", err);
    /* The zip reader knows best what is wrong with a zip. */
    if (ends_with(path, ".zip"))
        puts("zip");
    else if (strlen(front) == size)
        puts("text");
    else
        return refuse(path, "it holds other binary data", err);
    return 0;
}

int tracezip_print_kind(const char *path, struct error *err)
{
    char front[512] = "";
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), status = 0;
    ssize_t got = fd < 0 ? -1 : read(fd, front, sizeof front - 1);
    if (got >= 0)
        status = print_by_contents(path, front, (size_t)got, err);
    else if (errno == EISDIR)
        puts("folder");
    else
        status = fail_errno(err, "cannot read '%s'", path);
    if (fd >= 0)
        close(fd);
    return status;
}
