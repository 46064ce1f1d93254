#include "symbols/capture/stamp.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/keep.h"
#include "base/notes.h"
#include "base/text.h"
#include "symbols/capture/clock.h"
#include "symbols/capture/kernel.h"
#include "symbols/capture/locate.h"
#include "symbols/capture/moved.h"
#include "symbols/capture/variants.h"

enum {
    IDLE_MS = 1000,
    FORGET_GROWTH = 512,
};

/* What is known under one path. */
struct path_state {
    struct build_id listed; /* by perf's table */
    bool ambiguous;         /* listed with two ids */
    bool listed_again;      /* in our output */
    bool noted;
};

struct stamper {
    const struct stamp_options *options;
    struct reader *reader;
    struct writer *writer;
    struct utsname system;
    struct stream_clock clock;
    struct roots roots;
    struct locator locator;
    struct moved_code moved;
    struct intern paths;
    struct path_state *states; /* by the index in `paths` */
    size_t state_capacity;
    struct variants variants;
    size_t kept_variants; /* when they were last thinned out */
    bool vdso_kept;
    struct build_id vdso;
    struct buf out;
    size_t unread_count;
    char *first_unread;
};

static struct path_state *path_state(struct stamper *stamper, const char *path)
{
    u32 index = intern_string(&stamper->paths, path);
    GROW(stamper->states, stamper->state_capacity, index + 1);
    return &stamper->states[index];
}

static struct build_id listed_id(const struct stamper *stamper, const char *path)
{
    u32 index = intern_find(&stamper->paths, path, strlen(path));
    return index == INTERN_NONE ? (struct build_id){0} : stamper->states[index].listed;
}

static void emit(struct stamper *stamper)
{
    writer_bytes(stamper->writer, stamper->out.data, stamper->out.size);
    stamper->out.size = 0;
}

static void list_id(struct stamper *stamper, u16 cpumode, const char *path,
                    const struct build_id *id)
{
    build_id_encode(&stamper->out, &(struct build_id_record){cpumode, *id, path});
    emit(stamper);
}

/* An entry for a user's file is held back until a mapping needs it, since it may prove wrong. */
static void take_listing(struct stamper *stamper, const struct record *record,
                         const struct build_id_record *entry)
{
    if (entry->cpumode <= PERF_RECORD_MISC_USER) {
        struct path_state *state = path_state(stamper, build_id_mapped_path(entry));
        state->ambiguous |= state->listed.size && !build_id_equal(&state->listed, &entry->id);
        state->listed = state->ambiguous ? (struct build_id){0} : entry->id;
    }
    if (entry->cpumode != PERF_RECORD_MISC_USER || entry->path[0] != '/')
        writer_record(stamper->writer, record);
}

static bool says(const struct stamper *stamper, unsigned feature, const char *value)
{
    const char *said = header_string(reader_header(stamper->reader), feature);
    return said && strcmp(said, value) == 0;
}

static void take_kernel(struct stamper *stamper, const struct mmap_record *mmap)
{
    struct path_state *state = path_state(stamper, KERNEL_PATH);
    const struct build_id *recorded = mmap->id.size ? &mmap->id : &state->listed;
    struct symbol_source source = {.id = kernel_running_id(), .part = STORE_KALLSYMS};
    if (state->noted || !mmap->pgoff || (recorded->size && !build_id_equal(recorded, &source.id)))
        return;
    state->noted = true;
    const char *anchor = mmap->path + strlen(KERNEL_PATH);
    u64 address = kernel_anchor_address(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC), anchor);
    if (!recorded->size) {
        if (address != mmap->pgoff || !says(stamper, FEATURE_OSRELEASE, stamper->system.release))
            return;
        list_id(stamper, PERF_RECORD_MISC_KERNEL, KERNEL_PATH, &source.id);
    }
    if (!stamper->options->copier || !address)
        return;
    /* For a finished recording, a copy from its own boot is better than today's. */
    int kept = store_peek(stamper->options->store, &source.id, STORE_KALLSYMS);
    if (kernel_anchor_address(kept, anchor) != mmap->pgoff || stamper->clock.ended == INT64_MAX)
        copier_add(stamper->options->copier, &source);
}

/* Our own vdso stands for that of any process of our width under this kernel. */
static bool find_vdso(struct stamper *stamper, const struct mmap_record *mmap, struct build_id *id)
{
    const struct build_id *recorded =
        mmap->id.size ? &mmap->id : &path_state(stamper, mmap->path)->listed;
    if (!recorded->size &&
        (mmap->start <= UINT32_MAX || !says(stamper, FEATURE_OSRELEASE, stamper->system.release) ||
         !says(stamper, FEATURE_ARCH, stamper->system.machine)))
        return false;
    if (!stamper->vdso_kept) {
        struct symbol_source source = {.part = STORE_VDSO, .file = kernel_open_vdso()};
        if (!source.file)
            return false;
        stamper->vdso = source.id = elffile_identity(source.file);
        stamper->vdso_kept = true;
        if (stamper->options->copier) {
            debugfile_search(&source, stamper->locator.own_root, "");
            copier_add(stamper->options->copier, &source);
        } else {
            elffile_close(source.file);
        }
    }
    *id = stamper->vdso;
    return !recorded->size || build_id_equal(recorded, id);
}

static void note_unread(struct stamper *stamper, const char *path, enum finding finding)
{
    static const char *const reasons[] = {
        [FILE_GONE] = "it is not there",
        [FILE_DIFFERS] = "the file that is there now is another one",
        [FILE_DENIED] = "permission denied",
        [FILE_MISLISTED] = "perf took its build-id from this machine's file, which is another one",
    };
    note_fact("unread", "%s: %s", path, reasons[finding]);
    if (!stamper->unread_count++)
        stamper->first_unread = xformat("'%s': %s", path, reasons[finding]);
}

/* A container may have the host's name, but hardly its perf too. */
static bool is_beside_perf(const struct stamper *stamper)
{
    const struct buf *command = &reader_header(stamper->reader)->features[FEATURE_CMDLINE];
    struct cursor in = cursor_of(command->data, command->size);
    cursor_take(&in, 2 * sizeof(u32)); /* the number of words, and the length of the first */
    const char *program = cursor_string(&in);
    return program && says(stamper, FEATURE_HOSTNAME, stamper->system.nodename) &&
           access(program, F_OK) == 0;
}

static bool find_file(struct stamper *stamper, const struct record *record,
                      const struct mmap_record *mmap, struct build_id *id)
{
    struct build_id listed = listed_id(stamper, mmap->path);
    bool same_kernel = says(stamper, FEATURE_OSRELEASE, stamper->system.release);
    struct wanted wanted = {
        .mmap = mmap,
        .listed = listed,
        .mapped_by =
            same_kernel ? stream_clock_latest(&stamper->clock, record) : stamper->clock.ended,
        .is_live = stamper->clock.ended == INT64_MAX,
        .beside_perf = listed.size && same_kernel && is_beside_perf(stamper),
    };
    enum finding finding = locate(&stamper->locator, &wanted, id);
    if (finding == FOUND || finding == FOUND_NOT_ELF)
        return finding == FOUND;
    struct path_state *state = path_state(stamper, mmap->path);
    const struct build_id *recorded = mmap->id.size ? &mmap->id : &state->listed;
    if (!state->noted &&
        (finding == FILE_MISLISTED || !store_has(stamper->options->store, recorded, STORE_ELF)))
        note_unread(stamper, mmap->path, finding);
    state->noted = true;
    /* The mapping keeps its inode, by which a later run may still find its file. */
    if (state->listed.size && !state->listed_again && finding != FILE_MISLISTED) {
        state->listed_again = true;
        list_id(stamper, PERF_RECORD_MISC_USER, mmap->path, &state->listed);
    }
    return false;
}

static void write_stamped(struct stamper *stamper, const struct record *record,
                          struct mmap_record mmap)
{
    struct buf path = {0};
    variants_spell(&stamper->variants, mmap.path, &mmap.id, &path);
    mmap.path = buf_cstr(&path);
    struct sample_id who = record_who(record);
    mmap_encode(&stamper->out, record->event ? &record->event->attr : NULL, &who, &mmap);
    emit(stamper);
    buf_free(&path);
}

static bool is_file_path(const char *path)
{
    return path[0] == '/' && path[1] != '/' && !starts_with(path, "/dev/zero") &&
           !starts_with(path, "/anon_hugepage") && !starts_with(path, "/SYSV") &&
           !store_is_jit_path(path);
}

/* False unless it is code that was moved there, and has been written as that. */
static bool take_moved_code(struct stamper *stamper, const struct record *record,
                            const struct mmap_record *mmap)
{
    struct mmap_record moved;
    if (stamper->clock.ended != INT64_MAX || stamper->options->root || mmap->id.size ||
        !moved_find(&stamper->moved, mmap, &moved))
        return false;
    if (moved.length < mmap->length)
        writer_record(stamper->writer, record);
    struct build_id id;
    if (moved.inode && find_file(stamper, record, &moved, &id))
        moved.id = id;
    write_stamped(stamper, record, moved);
    return true;
}

static void take_mapping(struct stamper *stamper, const struct record *record,
                         struct mmap_record mmap)
{
    u16 mode = mmap.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || mmap.pid == -1;
    bool is_code = !in_kernel && mode <= PERF_RECORD_MISC_USER && (mmap.prot & PROT_EXEC);
    struct build_id id;
    bool found = false;
    while (mmap.id.size && starts_with(mmap.path, "/./"))
        mmap.path += 2;
    if (mode <= PERF_RECORD_MISC_USER && starts_with(mmap.path, KERNEL_PATH))
        take_kernel(stamper, &mmap);
    else if (is_code && strcmp(mmap.path, "[vdso]") == 0)
        found = find_vdso(stamper, &mmap, &id);
    else if (is_code && is_file_path(mmap.path))
        found = find_file(stamper, record, &mmap, &id);
    if (found) {
        mmap.id = id;
        moved_forget(&stamper->moved, mmap.pid);
    }
    if (mmap.id.size && (found || (is_code && is_file_path(mmap.path))))
        write_stamped(stamper, record, mmap);
    else if (!is_code || !take_moved_code(stamper, record, &mmap))
        writer_record(stamper->writer, record);
}

/* A flight recorder meets new files for days. Those that are mapped again are proved again. */
static void forget_old_files(struct stamper *stamper)
{
    if (stamper->variants.by_file.count < 2 * stamper->kept_variants + FORGET_GROWTH ||
        !stamper->options->copier || !keep_length())
        return;
    variants_keep_stored(&stamper->variants, stamper->options->store);
    stamper->kept_variants = stamper->variants.by_file.count;
    locator_clear(&stamper->locator);
}

static void take_record(struct stamper *stamper, const struct record *record)
{
    struct mmap_record mmap;
    struct build_id_record entry;
    struct task_record task;
    const struct stream_header *header = reader_header(stamper->reader);
    if (mmap_parse(record, &mmap)) {
        take_mapping(stamper, record, mmap);
        forget_old_files(stamper);
        return;
    }
    if (build_id_parse(record, &entry)) {
        take_listing(stamper, record, &entry);
        return;
    }
    if (task_parse(record, &task) && task.pid == task.tid)
        moved_forget(&stamper->moved, task.pid);
    if (record->type == RECORD_FINISHED_ROUND)
        roots_sweep(&stamper->roots);
    else if (record->type != RECORD_ATTR)
        roots_apply(&stamper->roots, record);
    else if (stamper->options->copier && header->event_count &&
             header->events[header->event_count - 1]->attr.sample_type &
                 (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN))
        copier_hurry_unwind(stamper->options->copier);
    writer_record(stamper->writer, record);
}

/* Under the driver the verdict says this, and only of files that have samples. */
static void warn_of_unread(const struct stamper *stamper)
{
    const char *notes = getenv("PERFPIPE_NOTES");
    if (!stamper->unread_count || (notes && *notes))
        return;
    if (stamper->unread_count == 1)
        msg_warn("cannot read the mapped file %s", stamper->first_unread);
    else
        msg_warn("cannot read %zu mapped files, such as %s", stamper->unread_count,
                 stamper->first_unread);
    msg_fix("run idinject while recording, or give the files with --root DIR or --pid PID");
}

static void stamper_free(struct stamper *stamper)
{
    gate_close(stamper->locator.own_root);
    moved_free(&stamper->moved);
    locator_clear(&stamper->locator);
    roots_free(&stamper->roots);
    intern_free(&stamper->paths);
    variants_free(&stamper->variants);
    buf_free(&stamper->out);
    free(stamper->states);
    free(stamper->first_unread);
    free(stamper);
}

int stamp_stream(struct reader *reader, struct writer *writer, const struct stamp_options *options,
                 struct error *err)
{
    struct stamper *stamper = xcalloc(1, sizeof *stamper);
    stamper->options = options;
    stamper->reader = reader;
    stamper->writer = writer;
    uname(&stamper->system);
    stream_clock_init(&stamper->clock, reader_fd(reader));
    stamper->roots.note_containers = stamper->clock.ended == INT64_MAX && getenv("PERFPIPE_NOTES");
    stamper->locator = (struct locator){
        .copier = options->copier,
        .roots = &stamper->roots,
        .own_root = gate_open_root("/", NULL),
        .only_root = options->root,
        .only_pid = options->pid,
    };
    reader_set_idle(reader, IDLE_MS);

    struct record record;
    int status;
    /* A file that came through a pipe has a descriptor that can seek only once it is being read. */
    while ((status = reader_next(reader, &record, err)) == READ_IDLE)
        continue;
    if (status == READ_RECORD && options->copier)
        copier_extract(options->copier, reader_fd(reader));
    for (; status > 0 && !writer_failed(writer); status = reader_next(reader, &record, err)) {
        if (status == READ_IDLE)
            roots_sweep(&stamper->roots);
        else if (record.type == PERF_RECORD_SAMPLE)
            reader_pass_sample(reader, &record, writer);
        else
            take_record(stamper, &record);
    }
    if (status == READ_END)
        warn_of_unread(stamper);
    stamper_free(stamper);
    return MIN(status, 0);
}
