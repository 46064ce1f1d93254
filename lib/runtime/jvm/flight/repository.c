#include "runtime/jvm/flight/repository.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    PART_MAX = 24 << 20,
    FILES_MAX = 4096,
    CHUNKS_A_READ = 16,
    HEADER_TRIES = 20,
    HEADER_PAUSE_US = 1000,
};

/* The JVM may be rewriting it, so it counts once two readings agree. */
static bool read_header(int file, struct chunk_header *header, unsigned tries)
{
    for (u8 first[CHUNK_HEADER_SIZE], second[CHUNK_HEADER_SIZE]; tries--;) {
        if (pread_all(file, first, sizeof first, 0) == 0 &&
            pread_all(file, second, sizeof second, 0) == 0 &&
            memcmp(first, second, sizeof first) == 0 &&
            chunk_parse_header(first, sizeof first, header))
            return true;
        if (tries)
            usleep(HEADER_PAUSE_US);
    }
    return false;
}

/* For the first chunk that began after `after`, or the last of all if that is 0. Names will not do:
 * they hold the local time, and are used again. */
struct search {
    const struct repository *repository;
    u64 after;
    size_t looked_at;
    int file;
    struct chunk_header header;
};

static bool consider(void *context, const char *name)
{
    struct search *search = context;
    const struct repository *repository = search->repository;
    struct chunk_header header;
    int file = ends_with(name, ".jfr")
                   ? gate_open_at(repository->gate, repository->folder, name, O_RDONLY, NULL)
                   : -1;
    if (file >= 0 && read_header(file, &header, 2) && header.start_wall_ns > search->after &&
        (search->file < 0 ||
         (header.start_wall_ns < search->header.start_wall_ns) == (search->after != 0))) {
        int beaten = search->file;
        search->file = file;
        search->header = header;
        file = beaten;
    }
    if (file >= 0)
        close(file);
    return ++search->looked_at < FILES_MAX;
}

static bool open_next(struct repository *repository)
{
    struct search search = {repository, repository->chunk.header.start_wall_ns, .file = -1};
    gate_list(repository->gate, repository->folder, "", consider, &search);
    if (search.file < 0)
        return false;
    if (repository->file >= 0)
        close(repository->file);
    chunk_free(&repository->chunk);
    repository->chunk = (struct chunk){.header = search.header, .sink = repository->sink};
    repository->file = search.file;
    repository->offset = CHUNK_HEADER_SIZE;
    return true;
}

int repository_open(struct repository *repository, struct gate *gate, const char *path,
                    const struct allocation_sink *sink, struct error *err)
{
    *repository = (struct repository){gate, sink, gate_resolve(gate, path), .file = -1};
    if (open_next(repository))
        return 0;
    fail(err, ENOENT, "its flight recorder has no chunk that we can read in '%s'", path);
    error_fix(err, "run as that process's user, or as root");
    return -ENOENT;
}

static int read_part(struct repository *repository, struct error *err)
{
    struct chunk_header header;
    if (!read_header(repository->file, &header, HEADER_TRIES))
        return 0;
    u64 size = saturating_less(header.size, repository->offset);
    struct buf part = {0};
    bool read =
        size <= PART_MAX &&
        pread_all(repository->file, buf_extend(&part, size), size, repository->offset) == 0 &&
        chunk_read(&repository->chunk, part.data, size);
    buf_free(&part);
    repository->offset += size;
    repository->chunk.header.is_finished = header.is_finished;
    if (read)
        return 0;
    fail(err, EBADMSG, "its flight recording is damaged, or grows too fast to follow");
    error_fix(err, "stop its other flight recordings, and record again");
    return -EBADMSG;
}

int repository_read(struct repository *repository, struct error *err)
{
    int status = read_part(repository, err);
    for (int i = 0; status == 0 && i < CHUNKS_A_READ && repository->chunk.header.is_finished &&
                    open_next(repository);
         i++)
        status = read_part(repository, err);
    return status;
}

void repository_close(struct repository *repository)
{
    if (repository->file >= 0)
        close(repository->file);
    if (repository->folder >= 0)
        close(repository->folder);
    chunk_free(&repository->chunk);
}
