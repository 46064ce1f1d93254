#include "symbols/capture/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "symbols/store/kallsyms.h"

enum {
    NOTES_SIZE_MAX = 1 << 20,
    CHUNK_SIZE = 16 << 10,
};

struct build_id kernel_running_id(void)
{
    struct buf notes = {0};
    read_file("/sys/kernel/notes", NOTES_SIZE_MAX, &notes);
    struct build_id id = elf_notes_build_id(notes.data, notes.size, 4);
    struct utsname system;
    if (!id.size && uname(&system) == 0) {
        notes.size = 0;
        buf_printf(&notes, "%s %s %s", system.release, system.version, system.machine);
        XXH128_hash_t hash[] = {XXH3_128bits(notes.data, notes.size), {1, 1}};
        id = build_id_of(hash, BUILD_ID_MAX);
    }
    buf_free(&notes);
    return id;
}

/* Keeps what `unread` has left of `text`, and adds the next piece of the file. */
static bool refill(int fd, struct buf *text, struct cursor *unread)
{
    text->size = cursor_left(unread);
    if (text->size)
        memmove(text->data, unread->at, text->size);
    buf_grow(text, CHUNK_SIZE);
    ssize_t got = read(fd, text->data + text->size, CHUNK_SIZE);
    *unread = cursor_of(text->data, text->size + (size_t)MAX(got, 0));
    return got > 0 && text->size < CHUNK_SIZE;
}

u64 kernel_anchor_address(int fd, const char *anchor)
{
    struct buf text = {0};
    struct cursor unread = cursor_of(NULL, 0);
    struct kallsyms_line line;
    bool found = false;
    if (fd < 0)
        return 0;
    while (!found && refill(fd, &text, &unread))
        while (!found && kallsyms_next(&unread, &line))
            found = kallsyms_is_named(&line, anchor);
    buf_free(&text);
    close(fd);
    return found ? line.address : 0;
}

/* The padding before each function has a symbol too, which doubles the file and never runs. */
static bool is_padding(const struct kallsyms_line *line)
{
    return line->name_length > 6 &&
           (memcmp(line->name, "__pfx_", 6) == 0 || memcmp(line->name, "__cfi_", 6) == 0);
}

int kernel_write_symbols(struct output *out)
{
    int from = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return -errno;
    struct buf text = {0};
    struct cursor unread = cursor_of(NULL, 0);
    struct output_run run = output_run_from(out, 0);
    while (out->status == 0 && refill(from, &text, &unread))
        for (struct kallsyms_line line; kallsyms_next(&unread, &line);)
            if ((kallsyms_is_code(&line) && !is_padding(&line)) ||
                kallsyms_is_named(&line, "_text"))
                output_add(&run, line.whole.at, cursor_left(&line.whole));
    output_run_end(&run);
    buf_free(&text);
    close(from);
    return output_finish(out);
}

struct elffile *kernel_open_vdso(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives its address as a number */
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    return elffile_from_memory(header,
                               header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}
