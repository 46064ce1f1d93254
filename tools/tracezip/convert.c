/* Puts a recording into file layout, and finds the store entries that it needs. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "perfio/reader.h"
#include "perfio/sample.h"
#include "perfio/writer.h"
#include "store/store.h"
#include "tracezip.h"
#include "unwind/whole.h"

enum {
    UNWIND_PART_MAX = 2 << 20
};

/* An image's `user` points at one of these. A root holds the last frames of a stack that is not
 * known to be whole: where it has no names, only its call frame information can tell. */
static char touched, root;

static struct image *image_at(const struct process *process, u64 address,
                              const struct interval **last)
{
    if (!*last || address < (*last)->start || address >= (*last)->end)
        *last = ivmap_find(&process->mappings, address);
    return *last ? (*last)->value : NULL;
}

static void touch_frames(struct tasks *tasks, const struct sample *sample, bool *in_kernel)
{
    const struct process *process = tasks_thread(tasks, sample->who.pid, sample->who.tid)->process;
    const struct interval *last = NULL;
    struct image *outermost[2] = {NULL, NULL};
    for (struct frames frames = frames_of(sample); frames_next(&frames);) {
        *in_kernel |= frames.kernel;
        if (frames.kernel || frames.guest)
            continue;
        struct image *image = image_at(process, frames.address - frames.is_return, &last);
        if (!image)
            continue;
        image->user = image->user ? image->user : &touched;
        outermost[1] = outermost[0];
        outermost[0] = image;
    }
    for (size_t i = 0; i < 2 && whole_walk_end(sample->misc) != WALK_OUTERMOST; i++)
        if (outermost[i])
            outermost[i]->user = &root;
}

static void list_part(const char *store, const struct build_id *id, enum store_part part,
                      struct intern *files)
{
    struct stat file;
    char *path = store_path(store, id, part), *relative = store_relative_path(id, part);
    if (stat(path, &file) == 0 && (part != STORE_UNWIND || file.st_size <= UNWIND_PART_MAX))
        intern_string(files, relative);
    free(relative);
    free(path);
}

static void list_entries(const struct tasks *tasks, bool in_kernel, const char *store,
                         struct intern *files)
{
    for (size_t i = 0; i < tasks_image_count(tasks); i++) {
        const struct image *image = tasks_image_at(tasks, i);
        if (!image->id.size || !(image->user || (in_kernel && image->kind == IMAGE_KERNEL)))
            continue;
        for (int part = 0; part < STORE_NAMING_PARTS; part++)
            list_part(store, &image->id, (enum store_part)part, files);
        if (image->user == &root)
            list_part(store, &image->id, STORE_UNWIND, files);
    }
}

static int refuse_snapshots(const struct reader *reader, struct error *err)
{
    fail(err, EINVAL, "will not pack '%s': its samples hold raw stack memory", reader_name(reader));
    error_fix(err, "pass it through stackwalk first");
    return -EINVAL;
}

static int copy_records(struct reader *reader, struct writer *writer, struct tasks *tasks,
                        bool *in_kernel, struct error *err)
{
    struct record record;
    struct sample sample;
    int status;
    for (u64 count = 1; (status = reader_next(reader, &record, err)) > 0; count++) {
        if (record.type != PERF_RECORD_SAMPLE) {
            tasks_apply(tasks, &record);
        } else if (sample_parse(&record, &sample)) {
            if (sample.stack.size)
                return refuse_snapshots(reader, err);
            touch_frames(tasks, &sample, in_kernel);
        }
        writer_record(writer, &record);
        if (writer_failed(writer))
            return 0;
        if (count % 4096 == 0)
            tracezip_progress("the samples", writer_size(writer));
    }
    return status;
}

int tracezip_convert(const char *path, const char *store, int fd, struct intern *files,
                     struct error *err)
{
    struct reader *reader = reader_open(path, err);
    if (!reader)
        return -EIO;
    reader_sort(reader);
    struct writer *writer = writer_file(fd);
    struct tasks *tasks = tasks_new();
    bool in_kernel = false;
    int status = copy_records(reader, writer, tasks, &in_kernel, err);
    int closed = writer_close(writer, status < 0 ? NULL : err);
    list_entries(tasks, in_kernel, store, files);
    tasks_free(tasks);
    reader_close(reader);
    return status < 0 ? status : closed;
}
