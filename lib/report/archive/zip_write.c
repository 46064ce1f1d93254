/* An entry is deflated in blocks, each primed with the end of the one before. They end on a byte
 * boundary, so that they join into one stream, and several threads can work at once. minizip writes
 * the headers around it. */
#include <endian.h>
#include <errno.h>
#include <minizip/zip.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/cursor.h"
#include "base/file.h"
#include "report/archive/zip.h"
#include "stream/sample.h"

enum {
    /* Each thread holds a block, its deflated form and zlib's tables: nearly half a megabyte. */
    BLOCK_SIZE = 128 * 1024,
    PRIMER_SIZE = 8 * 1024,
    LONGEST_MATCH = 258,
    MATCHES_TRIED = 16,
    THREADS_MAX = 4,
    STORED_HEADER_SIZE = 5,
    MADE_ON_UNIX = 3 << 8 | 45,
    FLAG_UTF8_NAME = 1 << 11,
};

/* Deflate can grow its input a little, so zip64 starts short of 4 GiB. */
#define ZIP64_FROM 0xf0000000ULL

struct zip_writer {
    zipFile handle;
    int fd;
    _Atomic int write_error;
    const char *label;
    zip_progress *progress;
    size_t count;
    XXH3_state_t *hash;
};

/* One entry on its way in. Blocks are numbered as they are read, and written in that order. */
struct job {
    struct zip_writer *zip;
    const char *name;

    pthread_mutex_t input_lock;
    struct zip_source source;
    bool ended;
    u64 blocks_read;
    u8 primer[PRIMER_SIZE];

    pthread_mutex_t output_lock;
    pthread_cond_t turn;
    u64 blocks_written;
    u64 size;
    uLong crc;
};

static voidpf file_open(voidpf zip, const void *name, int mode)
{
    (void)name, (void)mode;
    return zip;
}

/* minizip drops some write errors, and never says why one failed: the first is kept here. */
static uLong file_write(voidpf opaque, voidpf stream, const void *data, uLong size)
{
    struct zip_writer *zip = stream;
    (void)opaque;
    if (!zip->write_error)
        zip->write_error = -write_all(zip->fd, data, size);
    return zip->write_error ? 0 : size;
}

static ZPOS64_T file_tell(voidpf opaque, voidpf stream)
{
    (void)opaque;
    return (ZPOS64_T)lseek(((struct zip_writer *)stream)->fd, 0, SEEK_CUR);
}

static long file_seek(voidpf opaque, voidpf stream, ZPOS64_T offset, int origin)
{
    int whence = origin == ZLIB_FILEFUNC_SEEK_SET   ? SEEK_SET
                 : origin == ZLIB_FILEFUNC_SEEK_CUR ? SEEK_CUR
                                                    : SEEK_END;
    (void)opaque;
    return lseek(((struct zip_writer *)stream)->fd, (off_t)offset, whence) < 0 ? -1 : 0;
}

static int file_nothing(voidpf opaque, voidpf stream)
{
    (void)opaque, (void)stream;
    return 0;
}

static int outcome(const struct zip_writer *zip, int minizip_status, struct error *err)
{
    if (!zip->write_error && minizip_status == ZIP_OK)
        return 0;
    errno = zip->write_error;
    return fail_errno(err, "cannot write '%s'", zip->label);
}

struct zip_writer *zip_create(int fd, const char *label, zip_progress *progress, struct error *err)
{
    struct zip_writer *zip = xcalloc(1, sizeof *zip);
    zlib_filefunc64_def functions = {
        .zopen64_file = file_open,
        .zwrite_file = file_write,
        .ztell64_file = file_tell,
        .zseek64_file = file_seek,
        .zclose_file = file_nothing,
        .zerror_file = file_nothing,
        .opaque = zip,
    };
    *zip = (struct zip_writer){.fd = fd, .label = label, .progress = progress};
    zip->hash = XXH3_createState();
    zip->handle = zip->hash ? zipOpen2_64(label, APPEND_STATUS_CREATE, NULL, &functions) : NULL;
    if (zip->handle)
        return zip;
    fail(err, ENOMEM, "cannot write '%s': out of memory", label);
    XXH3_freeState(zip->hash);
    free(zip);
    return NULL;
}

/* Its primer is put before `block`. */
static size_t take_block(struct job *job, u8 *block, u64 *number)
{
    pthread_mutex_lock(&job->input_lock);
    job->ended |= job->zip->write_error != 0;
    size_t size = job->ended ? 0 : job->source.read(job->source.context, block, BLOCK_SIZE);
    job->ended = size < BLOCK_SIZE;
    if (size)
        *number = job->blocks_read++;
    memcpy(block - PRIMER_SIZE, job->primer, PRIMER_SIZE);
    if (!job->ended)
        memcpy(job->primer, block + BLOCK_SIZE - PRIMER_SIZE, PRIMER_SIZE);
    pthread_mutex_unlock(&job->input_lock);
    return size;
}

static void write_deflated(struct zip_writer *zip, const void *data, size_t size)
{
    XXH3_64bits_update(zip->hash, data, size);
    if (zipWriteInFileInZip(zip->handle, data, (unsigned)size) != ZIP_OK && !zip->write_error)
        zip->write_error = EIO;
}

static void give_block(struct job *job, u64 number, struct bytes deflated, size_t size, uLong crc)
{
    pthread_mutex_lock(&job->output_lock);
    while (job->blocks_written != number)
        pthread_cond_wait(&job->turn, &job->output_lock);
    write_deflated(job->zip, deflated.data, deflated.size);
    job->crc = crc32_combine(job->crc, crc, (z_off_t)size);
    job->size += size;
    job->blocks_written++;
    if (job->zip->progress)
        job->zip->progress(job->name, job->size);
    pthread_cond_broadcast(&job->turn);
    pthread_mutex_unlock(&job->output_lock);
}

static void *deflate_blocks(void *argument)
{
    struct job *job = argument;
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY)) {
        job->zip->write_error = ENOMEM;
        return NULL;
    }
    size_t room = 2 * BLOCK_SIZE;
    u8 *primer = xmalloc(PRIMER_SIZE + BLOCK_SIZE + room);
    u8 *block = primer + PRIMER_SIZE, *deflated = block + BLOCK_SIZE;
    u64 number;
    for (size_t size; (size = take_block(job, block, &number));) {
        deflateReset(&stream);
        /* Stacks repeat whole, and the fastest level would settle for a match of eight bytes. */
        deflateTune(&stream, LONGEST_MATCH, LONGEST_MATCH, LONGEST_MATCH, MATCHES_TRIED);
        if (number)
            deflateSetDictionary(&stream, primer, PRIMER_SIZE);
        stream.next_in = block;
        stream.avail_in = (uInt)size;
        stream.next_out = deflated;
        stream.avail_out = (uInt)room;
        if (deflate(&stream, Z_SYNC_FLUSH) != Z_OK || stream.avail_in)
            job->zip->write_error = EIO;
        give_block(job, number, (struct bytes){deflated, stream.total_out}, size,
                   crc32(0, block, (uInt)size));
    }
    deflateEnd(&stream);
    free(primer);
    return NULL;
}

/* This thread works too, so a limit on threads only makes it slower. */
static void run_job(struct job *job, u64 expected_size)
{
    cpu_set_t cpus;
    u64 cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (u64)CPU_COUNT(&cpus) : THREADS_MAX;
    u64 wanted =
        MIN(MIN(cores, backlog_is_limited() ? 1 : THREADS_MAX), expected_size / BLOCK_SIZE + 1);
    pthread_t threads[THREADS_MAX];
    size_t started = 0;
    while (started + 1 < wanted && !pthread_create(&threads[started], NULL, deflate_blocks, job))
        started++;
    deflate_blocks(job);
    while (started)
        pthread_join(threads[--started], NULL);
}

static int begin_entry(struct zip_writer *zip, const char *name, bool zip64)
{
    time_t now = time(NULL);
    struct tm date = {0};
    localtime_r(&now, &date);
    zip_fileinfo info = {
        .tmz_date = {date.tm_sec, date.tm_min, date.tm_hour, date.tm_mday, date.tm_mon,
                     MAX(date.tm_year + 1900, 1980)},
        .external_fa = (uLong)(S_IFREG | 0600) << 16,
    };
    XXH3_64bits_reset(zip->hash);
    return zipOpenNewFileInZip4_64(zip->handle, name, &info, NULL, 0, NULL, 0, NULL, Z_DEFLATED,
                                   Z_BEST_SPEED, true, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY, NULL, 0,
                                   MADE_ON_UNIX, FLAG_UTF8_NAME, zip64);
}

/* A stored block has a known size, so its bytes can be filled in later. Returns their offset. */
static off_t reserve_front(struct zip_writer *zip, u16 size)
{
    off_t start = lseek(zip->fd, 0, SEEK_CUR);
    struct buf block = {0};
    buf_u8(&block, 0);
    buf_u16(&block, htole16(size));
    buf_u16(&block, htole16((u16)~size));
    buf_zeros(&block, size);
    write_deflated(zip, block.data, block.size);
    buf_free(&block);
    return start + STORED_HEADER_SIZE;
}

static int add_entry(struct job *job, u64 expected_size, struct error *err)
{
    static const u8 empty_final_block[] = {0x03, 0x00};
    struct zip_writer *zip = job->zip;
    if (++zip->count > ZIP_ENTRIES_MAX || strlen(job->name) > ZIP_NAME_MAX)
        return fail(err, EFBIG, "cannot add '%s' to '%s': too many files, or too long a name",
                    job->name, zip->label);
    int status = outcome(zip, begin_entry(zip, job->name, expected_size >= ZIP64_FROM), err);
    if (status < 0)
        return status;

    u16 front_size = job->source.front_size;
    off_t front_at = front_size ? reserve_front(zip, front_size) : 0;
    job->input_lock = job->output_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    job->turn = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    run_job(job, expected_size);
    write_deflated(zip, empty_final_block, sizeof empty_final_block);

    const void *front = front_size ? job->source.front(job->source.context) : "";
    uLong crc = crc32_combine(crc32(0, front, front_size), job->crc, (z_off_t)job->size);
    status = outcome(zip, zipCloseFileInZipRaw64(zip->handle, front_size + job->size, crc), err);
    if (status == 0 && pwrite(zip->fd, front, front_size, front_at) != front_size)
        return fail_errno(err, "cannot write '%s'", zip->label);
    return status;
}

int zip_add_source(struct zip_writer *zip, const char *name, const struct zip_source *source,
                   struct error *err)
{
    struct job job = {.zip = zip, .name = name, .source = *source};
    return add_entry(&job, UINT64_MAX, err);
}

struct descriptor {
    int fd;
    int error;
};

static size_t read_descriptor(void *context, u8 *block, size_t size)
{
    struct descriptor *input = context;
    size_t filled = 0;
    for (ssize_t got = 1; got && filled < size && !input->error;) {
        got = read(input->fd, block + filled, size - filled);
        filled += (size_t)MAX(got, 0);
        input->error = got < 0 && errno != EINTR ? errno : 0;
    }
    return filled;
}

int zip_add_fd(struct zip_writer *zip, const char *name, int fd, struct error *err)
{
    struct stat file;
    bool sized = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
    struct descriptor input = {.fd = fd};
    struct job job = {.zip = zip, .name = name, .source = {read_descriptor, .context = &input}};
    int status = add_entry(&job, sized ? (u64)file.st_size : UINT64_MAX, err);
    if (status < 0 || !input.error)
        return status;
    errno = input.error;
    return fail_errno(err, "cannot read the contents of '%s'", name);
}

static size_t read_bytes(void *bytes, u8 *block, size_t size)
{
    size = MIN(cursor_left(bytes), size);
    cursor_copy(bytes, block, size);
    return size;
}

int zip_add_bytes(struct zip_writer *zip, const char *name, const void *data, size_t size,
                  struct error *err)
{
    struct cursor bytes = cursor_of(data, size);
    struct job job = {.zip = zip, .name = name, .source = {read_bytes, .context = &bytes}};
    return add_entry(&job, size, err);
}

u64 zip_last_hash(const struct zip_writer *zip)
{
    return XXH3_64bits_digest(zip->hash);
}

int zip_finish(struct zip_writer *zip, struct error *err)
{
    int status = outcome(zip, zipClose(zip->handle, NULL), err);
    XXH3_freeState(zip->hash);
    free(zip);
    return status;
}
