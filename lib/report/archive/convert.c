/* Puts a recording into file layout on its way into the zip, and adds the store entries that it
 * needs. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/archive/tracezip.h"
#include "stream/layout.h"
#include "stream/reader.h"
#include "stream/sample.h"
#include "symbols/elf/elffile.h"
#include "symbols/store/export.h"
#include "symbols/unwind/whole.h"

enum {
    UNWIND_PART_MAX = 8 << 20
};

struct converter {
    struct zip_writer *zip;
    const char *folder;
    const char *store;
    struct intern added; /* paths in the store */
    struct reader *reader;
    struct tasks *tasks;
    struct exporter *exporter;
    bool in_kernel;
    struct layout layout;
    struct file_header header;
    u64 data_size;
    struct buf tail;
    struct cursor pending; /* of the latest record, or of the tail */
    int status;            /* as reader_next's */
    struct error *err;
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

static void touch_frames(struct converter *converter, const struct sample *sample)
{
    const struct process *process = tasks_sampled_thread(converter->tasks, sample)->process;
    const struct interval *last = NULL;
    struct image *outermost[2] = {NULL, NULL};
    for (struct frames frames = frames_of(sample); frames_next(&frames);) {
        converter->in_kernel |= frames.kernel;
        if (frames.kernel && !frames.guest)
            exporter_touch_kernel(converter->exporter, frames.address);
        if (frames.kernel || frames.guest)
            continue;
        struct image *image = image_at(process, frames.address - frames.is_return, &last);
        if (!image)
            continue;
        exporter_touch(converter->exporter, last, frames.address, frames.is_return);
        image->user = image->user ? image->user : &touched;
        outermost[1] = outermost[0];
        outermost[0] = image;
    }
    /* perf charges a sample's own time to its ip, which a precise event sets apart. */
    if ((sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
        exporter_touch_kernel(converter->exporter, sample->ip);
    for (size_t i = 0; i < 2 && whole_walk_end(sample->misc) != WALK_OUTERMOST; i++)
        if (outermost[i])
            outermost[i]->user = &root;
}

static int add_part(struct converter *converter, const struct build_id *id, enum store_part part)
{
    char *relative = store_relative_path(id, part);
    char *name = xformat("%s" ARCHIVE_SYMBOLS "/%s", converter->folder, relative);
    u32 known = converter->added.count;
    bool is_new = intern_string(&converter->added, relative) == known;
    int fd = is_new ? exporter_open(converter->exporter, id, part, converter->err) : -ENOENT;
    int status = fd == -ENOENT ? 0 : MIN(fd, 0);
    if (fd >= 0) {
        struct stat file;
        if (part != STORE_UNWIND || (fstat(fd, &file) == 0 && file.st_size <= UNWIND_PART_MAX))
            status = zip_add_fd(converter->zip, name, fd, converter->err);
        close(fd);
    }
    free(name);
    free(relative);
    return status;
}

/* Its unwind table then tells its functions apart. */
static bool is_stripped(const struct converter *converter, const struct image *image)
{
    if (!image->user || !store_has(converter->store, &image->id, STORE_UNWIND))
        return false;
    struct elffile *file = elffile_open(store_open(converter->store, &image->id, STORE_ELF));
    bool is_complete = file && elffile_grade(file) == ELF_COMPLETE;
    elffile_close(file);
    return !is_complete;
}

static int add_symbols(struct converter *converter)
{
    int status = 0;
    const struct interval *core = tasks_kernel_core(tasks_kernel(converter->tasks));
    if (core)
        exporter_place_kernel(converter->exporter, core);
    for (size_t i = 0; i < tasks_image_count(converter->tasks) && status == 0; i++) {
        const struct image *image = tasks_image_at(converter->tasks, i);
        if (!image->id.size ||
            !(image->user || (converter->in_kernel && image->kind == IMAGE_KERNEL)))
            continue;
        for (int part = 0; part < STORE_NAMING_PARTS && status == 0; part++)
            status = add_part(converter, &image->id, (enum store_part)part);
        if (status == 0 && !exporter_names_all(converter->exporter, &image->id) &&
            (image->user == &root || is_stripped(converter, image)))
            status = add_part(converter, &image->id, STORE_UNWIND);
    }
    return status;
}

static int refuse_snapshots(const struct reader *reader, struct error *err)
{
    fail(err, EINVAL, "will not pack '%s': its samples hold raw stack memory", reader_name(reader));
    error_fix(err, "pass it through stackwalk first");
    return -EINVAL;
}

static void take_record(struct converter *converter)
{
    struct record record;
    struct sample sample;
    converter->status = reader_next(converter->reader, &record, converter->err);
    if (converter->status == READ_END) {
        layout_encode(&converter->layout, converter->data_size, &converter->header,
                      &converter->tail);
        converter->pending = cursor_of(converter->tail.data, converter->tail.size);
    }
    if (converter->status != READ_RECORD)
        return;
    if (record.type != PERF_RECORD_SAMPLE) {
        tasks_apply(converter->tasks, &record);
    } else if (sample_parse(&record, &sample)) {
        if (sample.stack.size) {
            converter->status = refuse_snapshots(converter->reader, converter->err);
            return;
        }
        touch_frames(converter, &sample);
    }
    if (record.type >= RECORD_USER_START && layout_absorb(&converter->layout, &record))
        return;
    converter->pending = cursor_of(record.data, record.size);
    converter->data_size += record.size;
}

static size_t read_converted(void *context, u8 *block, size_t size)
{
    struct converter *converter = context;
    size_t filled = 0;
    while (filled < size) {
        size_t part = MIN(cursor_left(&converter->pending), size - filled);
        cursor_copy(&converter->pending, block + filled, part);
        filled += part;
        if (part)
            continue;
        if (converter->status != READ_RECORD)
            break;
        take_record(converter);
    }
    return filled;
}

static const void *header_of(void *converter)
{
    return &((struct converter *)converter)->header;
}

int tracezip_convert(const char *path, const char *store, struct zip_writer *zip,
                     const char *folder, struct error *err)
{
    struct converter converter = {.zip = zip,
                                  .folder = folder,
                                  .store = store,
                                  .reader = reader_open(path, err),
                                  .pending = cursor_of(NULL, 0),
                                  .status = READ_RECORD,
                                  .err = err};
    if (!converter.reader)
        return -EIO;
    reader_sort(converter.reader);
    converter.tasks = tasks_new();
    converter.exporter = exporter_new(store);
    char *name = xformat("%s" ARCHIVE_DATA, folder);
    struct zip_source source = {read_converted, header_of, sizeof converter.header, &converter};
    int status = zip_add_source(zip, name, &source, err);
    reader_close(converter.reader);
    if (status == 0)
        status = converter.status < 0 ? converter.status : add_symbols(&converter);
    free(name);
    exporter_free(converter.exporter);
    intern_free(&converter.added);
    layout_free(&converter.layout);
    buf_free(&converter.tail);
    tasks_free(converter.tasks);
    return status;
}
