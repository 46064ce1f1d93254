/* Resolves an event on a PMU whose files, like the name, are the input's lines. Whatever resolves
 * must have an encoding that resolves to the same event. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "record/pmu/event.h"

#define DEVICE "sys/bus/event_source/devices/box"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static const char *const files[] = {"events/one", "format/event",     "format/umask",   "cpumask",
                                    "type",       "events/one.scale", "events/one.unit"};
static char root[] = "/dev/shm/perfpipe-fuzz.XXXXXX";
static int device = -1;

static void remove_tree(void)
{
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlinkat(device, files[i], 0);
    unlinkat(device, "events", AT_REMOVEDIR);
    unlinkat(device, "format", AT_REMOVEDIR);
    char *path = xformat("%s/" DEVICE, root);
    while (strlen(path) >= strlen(root) && rmdir(path) == 0)
        *strrchr(path, '/') = '\0';
    free(path);
}

static void make_tree(void)
{
    char *path = xformat("%s/" DEVICE, mkdtemp(root));
    if (make_dirs(path, 0700) < 0 || (device = open(path, O_RDONLY | O_DIRECTORY)) < 0)
        abort();
    mkdirat(device, "events", 0700);
    mkdirat(device, "format", 0700);
    atexit(remove_tree);
    free(path);
}

/* An empty line stands for a missing file. */
static void write_line(const char *file, const char *line)
{
    unlinkat(device, file, 0);
    if (!line || !*line)
        return;
    int fd = openat(device, file, O_WRONLY | O_CREAT, 0600);
    if (write_all(fd, line, strlen(line)) < 0)
        abort();
    close(fd);
}

static void check_encoding(const struct pmu_event *event)
{
    struct pmu_event again;
    /* Spelling terms out can take a name past the limit on its length. */
    if (strlen(event->encoding) > PMU_NAME_LIMIT)
        return;
    if (pmu_resolve(root, event->encoding, &again, NULL) < 0 ||
        again.part_count != event->part_count ||
        memcmp(&again.parts[0].attr, &event->parts[0].attr, sizeof again.parts[0].attr) != 0)
        abort();
    pmu_event_free(&again);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    char *text = xstrndup((const char *)data, size), *rest = text;
    /* Names that reach libpfm4 are slow, so a whole name must be asked for with '='. */
    const char *line = strsep(&rest, "\n");
    char *name = line[0] == '=' ? xstrdup(line + 1) : xformat("box/%s", line);
    struct pmu_event event;
    struct error err;
    if (device < 0)
        make_tree();
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_line(files[i], strsep(&rest, "\n"));
    /* Looking for the nearest names is slow, so only some inputs ask for an error. */
    if (pmu_resolve(root, name, &event, size % 64 ? NULL : &err) == 0) {
        check_encoding(&event);
        pmu_event_free(&event);
    }
    free(name);
    free(text);
    return 0;
}
