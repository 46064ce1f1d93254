/* Each stretch goes the way of an archive: it is cut out, its JIT code is named, and it is loaded.
 */
#include "report/live/window.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "report/profile/load.h"
#include "runtime/merge/filter.h"
#include "runtime/runtime.h"
#include "stream/sideband.h"
#include "stream/trim/trim.h"
#include "symbols/store/store.h"

/* Records of several CPUs arrive out of order, and a JIT's log lags behind its samples. */
#define SETTLING_NS (200 * NS_PER_MS)
/* An idle target sends nothing, and after this long that is taken for idleness. */
#define SILENCE_NS (1500 * NS_PER_MS)
#define LENGTH_LEAST_NS (200 * NS_PER_MS)

static int create(const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? fail_errno(err, "cannot write '%s'", path) : fd;
}

/* Takes over `input`. The window shrinks to what the spool still held. */
static int cut(int input, const char *name, struct trim_window *window, const char *path,
               struct error *err)
{
    int fd = create(path, err);
    if (fd < 0) {
        close(input);
        return fd;
    }
    struct writer *writer = writer_pipe(fd);
    struct trim *trim = trim_new(input, name, &(struct trim_options){.window = *window}, writer);
    int status = trim_step(trim, SIZE_MAX, err);
    struct trim_window covered = trim_covered(trim);
    if (status == 0 && covered.from < covered.until && covered.from - window->from > SILENCE_NS)
        window->from = covered.from;
    trim_free(trim);
    status = writer_finish(writer, status, err);
    close(fd);
    return status;
}

/* What goes wrong with the names of a second is not a problem of the recording's. */
static int name_jit_code(const char *input, const char *store, const char *path, struct error *err)
{
    int fd = create(path, err);
    if (fd < 0)
        return fd;
    const char *notes = getenv("PERFPIPE_NOTES");
    char *kept = xstrdup(notes ? notes : "");
    setenv("PERFPIPE_NOTES", "/dev/null", 1);
    int status = jit_filter(
        &(struct jit_filter_options){
            .input = input, .output_fd = fd, .store = store, .resolve = true},
        err);
    setenv("PERFPIPE_NOTES", kept, 1);
    free(kept);
    close(fd);
    return status;
}

static int load(struct profile *profile, const char *path, const char *store, struct error *err)
{
    struct reader *reader = reader_open(path, err);
    if (!reader)
        return -EIO;
    struct load_options options = {
        .label = "",
        .symbols = {.store = store, .without_tier = runtime_name_without_tier},
        .rows_hide_interpreter = true,
        .drops_versions = true,
        .splits_nameless = true,
        .rows = true};
    int status = profile_load(profile, reader, &options, err);
    reader_close(reader);
    return status == -ENODATA ? 0 : status;
}

/* Each stretch has symbol files of its own, which would fill the store. */
static void remove_jit_symbols(const char *named, const char *store)
{
    struct reader *reader = reader_open(named, NULL);
    struct record record;
    struct mmap_record mmap;
    struct build_id last = {0};
    while (reader && reader_next(reader, &record, NULL) > 0) {
        if (!mmap_parse(&record, &mmap) || !store_is_jit_path(mmap.path) || !mmap.id.size ||
            memcmp(&mmap.id, &last, sizeof last) == 0)
            continue;
        last = mmap.id;
        char *path = store_path(store, &mmap.id, STORE_ELF);
        unlink(path);
        *strrchr(path, '/') = '\0';
        rmdir(path);
        free(path);
    }
    if (reader)
        reader_close(reader);
}

static int take(struct live_window *latest, int input, struct trim_window window, struct error *err)
{
    char *stretch = xformat("%s.cut", latest->path), *named = xformat("%s.named", latest->path);
    live_window_free(latest);
    int status = cut(input, latest->path, &window, stretch, err);
    if (status == 0)
        status = name_jit_code(stretch, latest->store, named, err);
    if (status == 0)
        status = load(&latest->profile, named, latest->store, err);
    latest->from = window.from;
    latest->until = window.until;
    remove_jit_symbols(named, latest->store);
    unlink(stretch);
    unlink(named);
    free(stretch);
    free(named);
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    return status < 0 ? status : 1;
}

int live_window_advance(struct live_window *latest, bool last, struct error *err)
{
    u64 now = monotonic_ns(), end;
    int input = open(latest->path, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return fail_errno(err, "cannot read '%s'", latest->path);
    int status = trim_find_end(input, latest->path, &end, err);
    u64 until = MAX(saturating_less(end, last ? 0 : SETTLING_NS), now - (last ? 0 : SILENCE_NS));
    if (last && end > latest->until)
        until = end;
    if (status == 0 && until > latest->until + (last ? 0 : LENGTH_LEAST_NS))
        return take(latest, input, (struct trim_window){latest->until + 1, until}, err);
    close(input);
    return MIN(status, 0);
}

void live_window_free(struct live_window *latest)
{
    profile_free(&latest->profile);
    latest->profile = (struct profile){0};
}
