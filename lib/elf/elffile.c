#include "elf/elffile.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "elf/internal.h"

enum {
    PROGRAM_HEADERS_MAX = 1024
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static bool program_header(struct elffile *file, int index, GElf_Phdr *header)
{
    return index < PROGRAM_HEADERS_MAX && gelf_getphdr(file->elf, index, header);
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
    elf_getshdrstrndx(file->elf, &file->names_index);
    return true;
}

static struct elffile *begin(int fd, void *image, u64 size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    struct elffile *file = xmalloc(sizeof *file);
    *file = (struct elffile){.fd = fd, .image = image, .size = size};
    file->elf = image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ, NULL);
    if (read_layout(file))
        return file;
    elffile_close(file);
    return NULL;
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

struct elffile *elffile_open(int fd)
{
    if (fd < 0)
        return NULL;
    struct stat status;
    u8 start[sizeof(Elf64_Ehdr)];
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        pread_all(fd, start, sizeof start, 0) < 0 || !is_plausible(start, sizeof start)) {
        close(fd);
        return NULL;
    }
    struct elffile *file = begin(fd, NULL, (u64)status.st_size);
    if (file)
        file->written = status.st_mtim;
    return file;
}

bool elffile_changed(const struct elffile *file)
{
    struct stat status;
    return file && file->fd >= 0 && fstat(file->fd, &status) == 0 &&
           ((u64)status.st_size != file->size || status.st_mtim.tv_sec != file->written.tv_sec ||
            status.st_mtim.tv_nsec != file->written.tv_nsec);
}

struct elffile *elffile_from_memory(const void *data, size_t size)
{
    return is_plausible(data, size) ? begin(-1, xmemdup(data, size), size) : NULL;
}

void elffile_close(struct elffile *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    free(file->image);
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

static Elf_Data *data_at_offset(struct elffile *file, u64 offset, u64 size, Elf_Type type)
{
    if (!size || size > SECTION_SIZE_MAX || offset > file->size || size > file->size - offset)
        return NULL;
    /* libelf converts whole elements, in place if it can. */
    size_t element = gelf_fsize(file->elf, type, 1, EV_CURRENT);
    if (type != ELF_T_BYTE && (offset % 4 || size < element))
        return NULL;
    return elf_getdata_rawchunk(file->elf, (s64)offset, size, type);
}

Elf_Data *data_at_address(struct elffile *file, u64 address, u64 size, Elf_Type type)
{
    for (size_t i = 0; i < file->layout.segment_count; i++) {
        const struct elf_segment *segment = &file->layout.segments[i];
        u64 skip = address - segment->address;
        if (skip < segment->file_size)
            return data_at_offset(file, segment->offset + skip,
                                  MIN(size, segment->file_size - skip), type);
    }
    return NULL;
}

const char *section_name(struct elffile *file, const GElf_Shdr *header)
{
    Elf_Data *names = section_data(elf_getscn(file->elf, file->names_index));
    struct cursor in = names ? cursor_of(names->d_buf, names->d_size) : cursor_of(NULL, 0);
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

Elf_Data *section_data(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_size > SECTION_SIZE_MAX)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

static Elf_Data *unpacked_data(Elf_Scn *section, const GElf_Shdr *header, bool gnu_style)
{
    GElf_Chdr packed;
    Elf_Data *data = section_data(section);
    if (!data)
        return NULL;
    if (header->sh_flags & SHF_COMPRESSED) {
        if (!gelf_getchdr(section, &packed) || packed.ch_size > SECTION_SIZE_MAX ||
            elf_compress(section, 0, 0) < 0)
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
    Elf_Data *data = found ? unpacked_data(found, &header, gnu_style) : NULL;
    if (data)
        *section = (struct elf_section){data->d_buf, data->d_size, header.sh_addr};
    return data;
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
    struct elf_section mark;
    if (!elffile_section(file, GRADE_SECTION, &mark) || mark.data[0] > ELF_JIT)
        return ELF_FOREIGN;
    return mark.data[0];
}

struct build_id elffile_build_id(struct elffile *file)
{
    enum {
        NOTES_SIZE_MAX = 1 << 20
    };
    struct build_id id = {0};
    GElf_Shdr section;
    Elf_Data *data = section_data(section_named(file, ".note.gnu.build-id", &section));
    if (data)
        id = elf_notes_build_id(data->d_buf, data->d_size, 4);
    GElf_Phdr segment;
    for (int i = 0; !id.size && program_header(file, i, &segment); i++) {
        if (segment.p_type != PT_NOTE)
            continue;
        data = data_at_offset(file, segment.p_offset, MIN(segment.p_filesz, NOTES_SIZE_MAX),
                              ELF_T_BYTE);
        if (data)
            id = elf_notes_build_id(data->d_buf, data->d_size, segment.p_align == 8 ? 8 : 4);
    }
    return id;
}
