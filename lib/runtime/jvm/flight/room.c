#include "runtime/jvm/flight/room.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/units.h"
#include "os/limits.h"
#include "runtime/jvm/jvm.h"

/* Twice or more what JDK 17 takes: 45 MB in all, 3 MB each of heap and metaspace, and 5 threads. */
enum {
    MEMORY_TO_LOAD_MB = 96,
    MEMORY_TO_RECORD_MB = 32, /* the chunks may lie in memory */
    HEAP_LEAST_MB = 32,
    METASPACE_SPARE_MB = 12,
    DISK_SPARE_MB = 32,
    PIDS_SPARE = 16,
};

static int check_headroom(const struct limits *limits, enum resource resource, u64 needed, u64 unit,
                          const char *units, struct error *err)
{
    struct headroom room = limits_headroom(limits, resource);
    if (!room.limit || room.spare / unit >= needed)
        return 0;
    char *limit = limit_describe(room.limit);
    fail(err, ENOMEM, "its flight recorder needs room for %" PRIu64 " %s, and %s leaves %" PRIu64,
         needed, units, limit, room.spare / unit);
    error_fix(err, "raise that limit");
    free(limit);
    return -ENOMEM;
}

int flight_check_limits(const struct jit_process *process, struct error *err)
{
    struct limits limits = {0};
    limits_read(process->pid, &limits);
    bool is_loaded = jit_has_thread(process->pid, "JFR Recorder Th");
    int status = check_headroom(&limits, RESOURCE_MEMORY,
                                is_loaded ? MEMORY_TO_RECORD_MB : MEMORY_TO_LOAD_MB, MB, "MB", err);
    if (status == 0)
        status = check_headroom(&limits, RESOURCE_PIDS, PIDS_SPARE, 1, "threads", err);
    limits_free(&limits);
    return status;
}

int flight_check_disk(int folder, const char *path, struct error *err)
{
    struct statvfs disk;
    if (folder >= 0 && fstatvfs(folder, &disk) == 0 && !(disk.f_flag & ST_RDONLY) &&
        (!disk.f_blocks || (u64)disk.f_bavail * disk.f_frsize >= DISK_SPARE_MB * MB))
        return 0;
    fail(err, ENOSPC, "its flight recorder needs a writable '%s' with %d MB free", path,
         DISK_SPARE_MB);
    error_fix(err,
              "free some space there, or mount a writable folder (in Kubernetes, an emptyDir)");
    return -ENOSPC;
}

/* The number that follows the last of `marks`, each of which follows the one before. */
static int ask_number(const struct wake_request *request, const char *command, const char *argument,
                      const char *const marks[2], u64 *number, struct error *err)
{
    struct buf reply = {0};
    int status = hotspot_ask(request, command, argument, &reply, err);
    const char *at = buf_cstr(&reply);
    for (size_t i = 0; i < 2 && at; i++)
        at = (at = strstr(at, marks[i])) ? at + strlen(marks[i]) : NULL;
    *number = at ? strtoull(at, NULL, 10) : 0;
    buf_free(&reply);
    return status;
}

static int ask_flag(const struct wake_request *request, const char *name, u64 *value,
                    struct error *err)
{
    return ask_number(request, "printflag", name, (const char *const[]){name, "="}, value, err);
}

static int check_spaces(const struct wake_request *request, struct error *err)
{
    u64 heap = 0, metaspace = 0, used = 0;
    int status = ask_flag(request, "MaxHeapSize", &heap, err);
    if (status == 0)
        status = ask_flag(request, "MaxMetaspaceSize", &metaspace, err);
    if (status == 0)
        status = ask_number(request, "jcmd", "VM.metaspace basic scale=1",
                            (const char *const[]){"Both:", ""}, &used, err);
    if (status < 0)
        return status;
    if (heap < HEAP_LEAST_MB * MB) {
        status = fail(err, ENOMEM, "its flight recorder needs a heap of %d MB", HEAP_LEAST_MB);
        error_fix(err, "start it with a larger -Xmx");
    } else if (saturating_less(metaspace, used) < METASPACE_SPARE_MB * MB) {
        status = fail(err, ENOMEM, "its flight recorder needs %d MB of free metaspace",
                      METASPACE_SPARE_MB);
        error_fix(err, "start it with a larger -XX:MaxMetaspaceSize");
    }
    return status;
}

static int check_temp_folder(const struct wake_request *request, struct error *err)
{
    struct buf reply = {0};
    int status = hotspot_ask(request, "properties", "", &reply, err);
    char *path = hotspot_reply_line(&reply, "\njava.io.tmpdir=");
    /* One with escapes in it is checked once the recorder has told us its folder. */
    if (status == 0 && path && !strchr(path, '\\')) {
        int folder = gate_resolve(request->process->gate, path);
        status = flight_check_disk(folder, path, err);
        if (folder >= 0)
            close(folder);
    }
    free(path);
    buf_free(&reply);
    return status;
}

int flight_check_inside(const struct wake_request *request, struct error *err)
{
    int status = flight_check_disk(request->folder, request->process->log_folder, err);
    if (status == 0)
        status = check_spaces(request, err);
    return status == 0 ? check_temp_folder(request, err) : status;
}
