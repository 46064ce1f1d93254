/* Go's table of functions, and the frame sizes that the store keeps of it. An input that begins as
 * an ELF file is one; any other is the table, or what the store keeps, in a file made around it. */
#include <elf.h>
#include <sys/mman.h>

#include "base/file.h"
#include "runtime/go/frames.h"
#include "runtime/runtime.h"

enum {
    STACK_BASE = 0x7000,
    PLACES = 32,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

extern const struct runtime runtime_go;

static struct elffile *file_around(const char *section, const void *data, size_t size)
{
    struct head {
        Elf64_Ehdr file;
        Elf64_Shdr sections[3];
        char names[32];
    } head = {
        .file = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 .e_type = ET_EXEC,
                 .e_machine = EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_ehsize = sizeof head.file,
                 .e_shoff = offsetof(struct head, sections),
                 .e_shentsize = sizeof head.sections[0],
                 .e_shnum = COUNT_OF(head.sections),
                 .e_shstrndx = 1},
        .sections =
            {{0},
             {.sh_type = SHT_STRTAB,
              .sh_offset = offsetof(struct head, names),
              .sh_size = sizeof head.names},
             {.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = sizeof head, .sh_size = size}},
    };
    memcpy(head.names + 1, section, strlen(section));
    int fd = memfd_create("elf", MFD_CLOEXEC);
    write_all(fd, &head, sizeof head);
    write_all(fd, data, size);
    return elffile_open(fd);
}

static void step_through(const u8 *data, size_t size)
{
    struct go_frames *frames = go_frames_open(file_around(GO_FRAMES_SECTION, data, size));
    struct cursor in = cursor_of(data, size);
    u64 start = cursor_u64(&in);
    for (u64 i = 0; frames && i < PLACES; i++) {
        const struct cfi_arch *arch = i % 2 ? &cfi_arm64 : &cfi_x86_64;
        struct go_place place;
        struct cfi_frame regs = {0};
        cfi_set(&regs, arch->sp, STACK_BASE);
        if (go_frames_find(frames, start + i * i * i, &place))
            go_frame_step(arch, &place, i % 3, &(struct cfi_stack){STACK_BASE, data, size}, &regs);
    }
    go_frames_close(frames);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    bool is_elf = size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0;
    struct elffile *file =
        is_elf ? elffile_from_memory(data, size) : file_around(".gopclntab", data, size);
    if (!file)
        return 0;
    struct symtab symbols = {0};
    struct buf kept = {0};
    runtime_go.elf->symbols(file, &symbols);
    if (go_frames_write(file, &kept))
        step_through(kept.data, kept.size);
    else
        step_through(data, size);
    buf_free(&kept);
    symtab_free(&symbols);
    elffile_close(file);
    return 0;
}
