/* An entry is deflated in independent blocks. Each ends on a byte boundary, so that they join into
 * one stream, and several threads can work at once. minizip writes the headers around it. */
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
#include "zip/zip.h"

enum {
    BLOCK_SIZE = 256 * 1024,
    THREADS_MAX = 8,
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
    int fd; /* or -1, to read `bytes` */
    struct cursor bytes;
    bool ended;
    int read_error;
    u64 blocks_read;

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

static size_t fill_block(struct job *job, u8 *block)
{
    size_t size = 0;
    if (job->fd < 0) {
        size = MIN(cursor_left(&job->bytes), BLOCK_SIZE);
        cursor_copy(&job->bytes, block, size);
        return size;
    }
    while (!job->ended && size < BLOCK_SIZE) {
        ssize_t got = read(job->fd, block + size, BLOCK_SIZE - size);
        if (got > 0)
            size += (size_t)got;
        else if (got < 0 && errno != EINTR)
            job->read_error = errno;
        job->ended = got == 0 || job->read_error;
    }
    return size;
}

static size_t take_block(struct job *job, u8 *block, u64 *number)
{
    pthread_mutex_lock(&job->input_lock);
    size_t size = job->zip->write_error ? 0 : fill_block(job, block);
    if (size)
        *number = job->blocks_read++;
    pthread_mutex_unlock(&job->input_lock);
    return size;
}

static void write_deflated(struct zip_writer *zip, const void *data, size_t size)
{
    XXH3_64bits_update(zip->hash, data, size);
    if (zipWriteInFileInZip(zip->handle, data, (unsigned)size) != ZIP_OK && !zip->write_error)
        zip->write_error = EIO;
}

static void give_block(struct job *job, u64 number, const u8 *deflated, const z_stream *stream,
                       uLong crc)
{
    pthread_mutex_lock(&job->output_lock);
    while (job->blocks_written != number)
        pthread_cond_wait(&job->turn, &job->output_lock);
    write_deflated(job->zip, deflated, stream->total_out);
    job->crc = crc32_combine(job->crc, crc, (z_off_t)stream->total_in);
    job->size += stream->total_in;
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
    u8 *block = xmalloc(BLOCK_SIZE + room), *deflated = block + BLOCK_SIZE;
    u64 number;
    for (size_t size; (size = take_block(job, block, &number));) {
        deflateReset(&stream);
        stream.next_in = block;
        stream.avail_in = (uInt)size;
        stream.next_out = deflated;
        stream.avail_out = (uInt)room;
        if (deflate(&stream, Z_SYNC_FLUSH) != Z_OK || stream.avail_in)
            job->zip->write_error = EIO;
        give_block(job, number, deflated, &stream, crc32(0, block, (uInt)size));
    }
    deflateEnd(&stream);
    free(block);
    return NULL;
}

/* This thread works too, so a limit on threads only makes it slower. */
static void run_job(struct job *job, u64 expected_size)
{
    cpu_set_t cpus;
    u64 cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (u64)CPU_COUNT(&cpus) : THREADS_MAX;
    u64 wanted = MIN(MIN(cores, THREADS_MAX), expected_size / BLOCK_SIZE + 1);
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

    job->input_lock = job->output_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    job->turn = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    run_job(job, expected_size);
    write_deflated(zip, empty_final_block, sizeof empty_final_block);
    status = outcome(zip, zipCloseFileInZipRaw64(zip->handle, job->size, job->crc), err);
    if (status < 0 || !job->read_error)
        return status;
    errno = job->read_error;
    return fail_errno(err, "cannot read the contents of '%s'", job->name);
}

int zip_add_fd(struct zip_writer *zip, const char *name, int fd, struct error *err)
{
    struct stat file;
    bool sized = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
    struct job job = {.zip = zip, .name = name, .fd = fd};
    return add_entry(&job, sized ? (u64)file.st_size : UINT64_MAX, err);
}

int zip_add_bytes(struct zip_writer *zip, const char *name, const void *data, size_t size,
                  struct error *err)
{
    struct job job = {.zip = zip, .name = name, .fd = -1, .bytes = cursor_of(data, size)};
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
