#include "symbols/elf/elffile.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "symbols/elf/internal.h"
#include "symbols/io/packed.h"

enum {
    COMPRESSED_BY_ZSTD = 2,
    PROGRAM_HEADERS_MAX = 1024,
    NOTES_SIZE_MAX = 1 << 20,
    SECTION_NAMES_SIZE_MAX = 16 << 20,
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static bool program_header(struct elffile *file, int index, GElf_Phdr *header)
{
    return index < PROGRAM_HEADERS_MAX && gelf_getphdr(file->elf, index, header);
}

static u8 *lend(struct elffile *file, size_t size)
{
    GROW(file->loans, file->loan_capacity, file->loan_count + 1);
    return file->loans[file->loan_count++] = xmalloc(size);
}

/* A copy that lasts as long as the file. Empty if it cannot be read. */
static struct cursor load(struct elffile *file, struct window window)
{
    if (!window.size || window.size > SECTION_SIZE_MAX)
        return cursor_of(NULL, 0);
    u8 *copy = lend(file, window.size);
    return cursor_of(contents_read(&file->contents, copy, window.size, window.start) ? copy : NULL,
                     window.size);
}

static void read_section_names(struct elffile *file)
{
    size_t index;
    GElf_Shdr header;
    bool found = elf_getshdrstrndx(file->elf, &index) == 0 &&
                 gelf_getshdr(elf_getscn(file->elf, index), &header) &&
                 header.sh_size <= SECTION_NAMES_SIZE_MAX;
    file->section_names = found ? load(file, section_window(file, &header, 0)) : cursor_of(NULL, 0);
}

static bool read_layout(struct elffile *file)
{
    GElf_Ehdr header;
    if (!file->elf || !gelf_getehdr(file->elf, &header) || header.e_ident[EI_DATA] != ELF_HOST_DATA)
        return false;
    struct elf_layout *layout = &file->layout;
    layout->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    layout->type = header.e_type;
    layout->machine = header.e_machine;
    layout->entry = header.e_entry;
    GElf_Phdr segment;
    for (int i = 0; program_header(file, i, &segment); i++) {
        layout->has_interpreter |= segment.p_type == PT_INTERP;
        if (segment.p_type == PT_LOAD && layout->segment_count < ELF_SEGMENTS_MAX)
            layout->segments[layout->segment_count++] =
                (struct elf_segment){segment.p_vaddr, segment.p_offset, segment.p_filesz,
                                     segment.p_memsz, segment.p_flags};
    }
    read_section_names(file);
    return true;
}

/* libelf allocates for every section at once, and the extended count can claim billions. */
static bool is_plausible(const void *start, size_t size)
{
    Elf64_Ehdr wide;
    Elf32_Ehdr narrow;
    if (size < sizeof wide || memcmp(start, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&wide, start, sizeof wide);
    memcpy(&narrow, start, sizeof narrow);
    if (wide.e_ident[EI_CLASS] == ELFCLASS64)
        return wide.e_phnum != PN_XNUM && (wide.e_shnum || !wide.e_shoff);
    return narrow.e_phnum != PN_XNUM && (narrow.e_shnum || !narrow.e_shoff);
}

static Elf *open_headers(struct elffile *file)
{
    struct contents *contents = &file->contents;
    u8 start[sizeof(Elf64_Ehdr)];
    if (!contents_read(contents, start, sizeof start, 0) || !is_plausible(start, sizeof start))
        return NULL;
    if (contents->bytes)
        return elf_memory((char *)contents->bytes, contents->size);
    if (!contents->unpacker)
        return elf_begin(contents->fd, ELF_C_READ, NULL);
    size_t size = MIN(contents->size, PACKED_BLOCK_SIZE);
    file->front = xmalloc(size);
    return contents_read(contents, file->front, size, 0) ? elf_memory((char *)file->front, size)
                                                         : NULL;
}

/* Takes over the contents. */
static struct elffile *begin(struct contents contents)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    struct elffile *file = xcalloc(1, sizeof *file);
    file->contents = contents;
    file->elf = open_headers(file);
    if (read_layout(file))
        return file;
    elffile_close(file);
    return NULL;
}

struct elffile *elffile_open(int fd)
{
    struct contents contents;
    struct stat status;
    if (!contents_open(&contents, fd))
        return NULL;
    fstat(fd, &status);
    struct elffile *file = begin(contents);
    if (file)
        file->written = status.st_mtim;
    return file;
}

void elffile_spare_descriptor(struct elffile *file)
{
    /* libelf has read the headers by now. */
    if (contents_spare_descriptor(&file->contents))
        elf_cntl(file->elf, ELF_C_FDDONE);
}

bool elffile_changed(const struct elffile *file)
{
    struct stat status;
    return file && file->contents.fd >= 0 && fstat(file->contents.fd, &status) == 0 &&
           ((u64)status.st_size != file->contents.size ||
            ns_of(status.st_mtim) != ns_of(file->written));
}

struct elffile *elffile_from_memory(const void *data, size_t size)
{
    return size ? begin(contents_of(xmemdup(data, size), size)) : NULL;
}

void elffile_close(struct elffile *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    contents_close(&file->contents);
    for (size_t i = 0; i < file->loan_count; i++)
        free(file->loans[i]);
    free(file->loans);
    free(file->front);
    free(file);
}

const struct elf_layout *elffile_layout(const struct elffile *file)
{
    return &file->layout;
}

bool elf_layout_address(const struct elf_layout *layout, u64 offset, u64 *address)
{
    bool found = false;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        if (offset - segment->offset >= segment->file_size)
            continue;
        *address = offset - segment->offset + segment->address;
        found = true;
        if (segment->flags & PF_X)
            break;
    }
    return found;
}

bool segment_of_type(struct elffile *file, u32 type, GElf_Phdr *header)
{
    for (int i = 0; program_header(file, i, header); i++)
        if (header->p_type == type)
            return true;
    return false;
}

struct window elffile_window_at(struct elffile *file, u64 address, u64 size, size_t stride)
{
    for (size_t i = 0; i < file->layout.segment_count; i++) {
        const struct elf_segment *segment = &file->layout.segments[i];
        u64 skip = address - segment->address;
        if (skip < segment->file_size)
            return window_of(&file->contents, segment->offset + skip,
                             MIN(size, segment->file_size - skip), stride);
    }
    return (struct window){0};
}

bool elffile_read(struct elffile *file, u64 address, void *out, size_t size)
{
    struct window place = elffile_window_at(file, address, size, 0);
    return place.size == size && contents_read(&file->contents, out, size, place.start);
}

u64 take_address(const struct elffile *file, struct cursor *in)
{
    return file->layout.is_64_bit ? cursor_u64(in) : cursor_u32(in);
}

const char *section_name(struct elffile *file, const GElf_Shdr *header)
{
    struct cursor in = file->section_names;
    cursor_take(&in, header->sh_name);
    const char *name = cursor_string(&in);
    return name ? name : "";
}

Elf_Scn *section_named(struct elffile *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && strcmp(section_name(file, header), name) == 0)
            return section;
    return NULL;
}

Elf_Scn *section_of_type(struct elffile *file, u32 type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    return NULL;
}

struct window section_window(struct elffile *file, const GElf_Shdr *header, size_t stride)
{
    if (header->sh_type == SHT_NOBITS || (header->sh_flags & SHF_COMPRESSED) ||
        header->sh_size > SECTION_SIZE_MAX)
        return (struct window){0};
    return window_of(&file->contents, header->sh_offset, header->sh_size, stride);
}

struct window elffile_window(struct elffile *file, const char *name, size_t stride)
{
    GElf_Shdr header;
    return section_named(file, name, &header) ? section_window(file, &header, stride)
                                              : (struct window){0};
}

static Elf_Data *section_data(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_size > SECTION_SIZE_MAX)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

/* libelf has zstd only from 0.189, and only if it was built with it. */
static bool unpack_zstd(struct elffile *file, Elf_Scn *section, const GElf_Chdr *packed)
{
    GElf_Shdr header;
    Elf_Data *data = section_data(section);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    /* The headers of a file in memory are not ours to change. */
    if (packed->ch_type != COMPRESSED_BY_ZSTD || file->contents.bytes || !data ||
        data->d_size < skipped || !gelf_getshdr(section, &header))
        return false;
    u8 *plain = lend(file, packed->ch_size);
    if (ZSTD_decompress(plain, packed->ch_size, (u8 *)data->d_buf + skipped,
                        data->d_size - skipped) != packed->ch_size)
        return false;
    data->d_buf = plain;
    data->d_size = header.sh_size = packed->ch_size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section, &header);
}

bool section_unpack(struct elffile *file, Elf_Scn *section)
{
    GElf_Chdr packed;
    return gelf_getchdr(section, &packed) && packed.ch_size <= SECTION_SIZE_MAX &&
           (elf_compress(section, 0, 0) >= 0 || unpack_zstd(file, section, &packed));
}

static Elf_Data *unpacked_data(struct elffile *file, Elf_Scn *section, const GElf_Shdr *header,
                               bool gnu_style)
{
    Elf_Data *data = section_data(section);
    if (!data)
        return NULL;
    if (header->sh_flags & SHF_COMPRESSED) {
        if (!section_unpack(file, section))
            return NULL;
    } else if (gnu_style && data->d_size > 12 && memcmp(data->d_buf, "ZLIB", 4) == 0) {
        u64 size = be64toh(u64_at((const u8 *)data->d_buf + 4, 0));
        if (size > SECTION_SIZE_MAX || elf_compress_gnu(section, 0, 0) < 0)
            return NULL;
    }
    return section_data(section);
}

bool elffile_section(struct elffile *file, const char *name, struct elf_section *section)
{
    GElf_Shdr header;
    Elf_Scn *found = section_named(file, name, &header);
    bool gnu_style = !found && strncmp(name, ".debug_", 7) == 0;
    if (gnu_style) {
        char *old_name = xformat(".z%s", name + 1);
        found = section_named(file, old_name, &header);
        free(old_name);
    }
    if (!found)
        return false;
    struct cursor in;
    if (gnu_style || (header.sh_flags & SHF_COMPRESSED)) {
        Elf_Data *data = unpacked_data(file, found, &header, gnu_style);
        in = data ? cursor_of(data->d_buf, data->d_size) : cursor_of(NULL, 0);
    } else {
        in = load(file, section_window(file, &header, 0));
    }
    if (cursor_left(&in))
        *section = (struct elf_section){in.at, cursor_left(&in), header.sh_addr};
    return cursor_left(&in);
}

bool elffile_extent(struct elffile *file, const char *name, struct elf_section *section)
{
    GElf_Shdr header;
    if (!section_named(file, name, &header))
        return false;
    *section = (struct elf_section){NULL, header.sh_size, header.sh_addr};
    return true;
}

bool elffile_has(struct elffile *file, const char *name)
{
    GElf_Shdr header;
    return section_named(file, name, &header) && header.sh_type != SHT_NOBITS && header.sh_size;
}

bool elffile_has_code(struct elffile *file)
{
    GElf_Shdr header;
    return !section_named(file, ".text", &header) || header.sh_type != SHT_NOBITS ||
           elffile_has(file, GRADE_SECTION);
}

enum elf_grade elffile_grade(struct elffile *file)
{
    struct window mark = elffile_window(file, GRADE_SECTION, 1);
    struct cursor in = window_at(&mark, 0, 1);
    u8 grade = cursor_u8(&in);
    window_release(&mark);
    return grade > ELF_JIT ? ELF_FOREIGN : grade;
}

static struct build_id id_in_notes(struct window notes, size_t alignment)
{
    struct cursor in = window_at(&notes, 0, NOTES_SIZE_MAX);
    struct build_id id = elf_notes_build_id(in.at, cursor_left(&in), alignment);
    window_release(&notes);
    return id;
}

struct build_id elffile_build_id(struct elffile *file)
{
    struct build_id id = id_in_notes(elffile_window(file, ".note.gnu.build-id", 0), 4);
    GElf_Phdr segment;
    for (int i = 0; !id.size && program_header(file, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            id = id_in_notes(window_of(&file->contents, segment.p_offset, segment.p_filesz, 0),
                             segment.p_align == 8 ? 8 : 4);
    return id;
}
