#include "symbols/store/embed.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"

#define MAGIC "PERFSYM1"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    FOOTER_SIZE = sizeof(u64) + MAGIC_SIZE,
    PART_HEADER_SIZE = sizeof(struct build_id) + sizeof(u8) + sizeof(u64),
    PARTS = STORE_DEBUG, /* a downloaded debug file does not travel */
};

static int copy_range(int from, u64 offset, u64 size, int to)
{
    u8 chunk[1 << 16];
    int status = 0;
    for (u64 done = 0; done < size && status == 0; done += sizeof chunk) {
        size_t piece = MIN(size - done, sizeof chunk);
        status = pread_all(from, chunk, piece, offset + done);
        if (status == 0)
            status = write_all(to, chunk, piece);
    }
    return status;
}

static u64 size_of(int fd)
{
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) ? (u64)info.st_size : 0;
}

static int embed_part(const char *store, const struct build_id *id, enum store_part part, int out)
{
    int fd = store_open(store, id, part);
    if (fd < 0)
        return 0;
    struct buf header = {0};
    u64 size = size_of(fd);
    buf_add(&header, id, sizeof *id);
    buf_u8(&header, (u8)part);
    buf_u64(&header, size);
    int status = write_all(out, header.data, header.size);
    if (status == 0)
        status = copy_range(fd, 0, size, out);
    buf_free(&header);
    close(fd);
    return status;
}

int store_embed(const char *store, const struct build_id *ids, size_t count, int fd,
                struct error *err)
{
    off_t start = lseek(fd, 0, SEEK_CUR);
    int status = start < 0 ? -errno : 0;
    for (size_t i = 0; i < count * PARTS && status == 0; i++)
        status = embed_part(store, &ids[i / PARTS], (enum store_part)(i % PARTS), fd);
    if (status == 0 && lseek(fd, 0, SEEK_CUR) > start) {
        u8 footer[FOOTER_SIZE];
        memcpy(footer, &(u64){(u64)start}, sizeof(u64));
        memcpy(footer + sizeof(u64), MAGIC, MAGIC_SIZE);
        status = write_all(fd, footer, sizeof footer);
    }
    return status < 0 ? fail(err, -status, "cannot write the output: %s", strerror(-status)) : 0;
}

/* Of two entries for one binary the larger has more names. kallsyms differs by boot instead, and
 * the one that came with the recording is of its boot. */
static int add_part(const char *store, const struct build_id *id, enum store_part part, int from,
                    u64 offset, u64 size, struct error *err)
{
    int old = store_open(store, id, part);
    u64 old_size = size_of(old);
    if (old >= 0)
        close(old);
    if (!size || (part != STORE_KALLSYMS && old_size >= size))
        return 0;
    struct atomic_file file;
    int status = store_begin(store, id, part, &file, err);
    return status < 0 ? status : store_end(&file, copy_range(from, offset, size, file.fd), err);
}

int store_extract(const char *store, int fd, struct error *err)
{
    u8 bytes[PART_HEADER_SIZE];
    u64 end = size_of(fd);
    if (end < FOOTER_SIZE || pread_all(fd, bytes, FOOTER_SIZE, end - FOOTER_SIZE) < 0 ||
        memcmp(bytes + sizeof(u64), MAGIC, MAGIC_SIZE) != 0)
        return 0;
    end -= FOOTER_SIZE;
    for (u64 at = u64_at(bytes, 0); at != end;) {
        if (at > end || end - at < sizeof bytes || pread_all(fd, bytes, sizeof bytes, at) < 0)
            return fail(err, EBADMSG, "the symbols at the end of the file are damaged");
        struct cursor in = cursor_of(bytes, sizeof bytes);
        u8 id_size = cursor_u8(&in);
        struct build_id id = build_id_of(cursor_take(&in, BUILD_ID_MAX), id_size);
        u8 part = cursor_u8(&in);
        u64 size = cursor_u64(&in);
        at += sizeof bytes;
        if (id.size < 2 || part >= PARTS || size > end - at)
            return fail(err, EBADMSG, "the symbols at the end of the file are damaged");
        int status = add_part(store, &id, part, fd, at, size, err);
        if (status < 0)
            return status;
        at += size;
    }
    return 0;
}

int store_copy(const char *store, const char *from, const struct build_id *id, struct error *err)
{
    int status = 0;
    for (int part = 0; part < PARTS && status == 0; part++) {
        int fd = store_open(from, id, (enum store_part)part);
        if (fd < 0)
            continue;
        status = add_part(store, id, (enum store_part)part, fd, 0, size_of(fd), err);
        close(fd);
    }
    return status;
}
