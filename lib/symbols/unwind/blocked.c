#include "symbols/unwind/blocked.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "os/gate.h"
#include "os/procfs.h"

#ifdef __aarch64__
#define ARCH (&cfi_arm64)
#else
#define ARCH (&cfi_x86_64)
#endif

enum {
    FRAMES_MAX = 64,
    FUNCTION_SIZE_MAX = 32768,
    PROLOGUE_SIZE = 64,
    PUSHED_ARGUMENTS_MAX = 64, /* bytes */
};

/* The line is "running", or a call's number and arguments, the stack pointer and the counter. */
int blocked_registers(pid_t tid, u64 regs[UNWIND_REG_COUNT])
{
    struct buf text = {0};
    int status = proc_read(tid, "syscall", &text);
    char *line = buf_cstr(&text);
    for (size_t i = 0; i < UNWIND_REG_COUNT; i++)
        regs[i] = UNWIND_REG_UNKNOWN;
    u64 last[2] = {0};
    for (char *at = strchr(line, ' '); at && *at == ' ' && at[1] == '0';) {
        last[0] = last[1];
        last[1] = strtoull(at, &at, 16);
    }
    if (last[1] && *line != '-')
        regs[UNWIND_REG_ARGUMENT] = strtoull(strchr(line, ' '), NULL, 16);
    regs[UNWIND_REG_SP] = last[0];
    regs[UNWIND_REG_PC] = last[1];
    buf_free(&text);
    return status < 0 ? status : last[1] ? 0 : -EAGAIN;
}

static struct cfi_table *open_table(pid_t tid, const struct proc_mapping *mapping)
{
    struct stat info;
    struct gate *gate = gate_open(tid);
    int fd = gate_open_mapped(gate, mapping->path, makedev(mapping->major, mapping->minor),
                              mapping->inode, &info);
    if (fd < 0)
        fd = gate_open_program(gate, &info);
    gate_close(gate);
    if (fd >= 0 && info.st_ino != mapping->inode) {
        close(fd);
        return NULL;
    }
    return cfi_open(fd);
}

/* NULL where nothing describes the code. */
static const struct cfi_row *row_at(const struct blocked_thread *thread, u64 address)
{
    const struct proc_mapping *mapping = proc_maps_find(thread->maps, address);
    if (!mapping || !mapping->inode || !(mapping->prot & PROT_EXEC))
        return NULL;
    struct blocked_files *files = thread->files;
    u64 key[] = {mapping->major, mapping->minor, mapping->inode};
    u32 known = files->keys.count;
    u32 id = intern_add(&files->keys, key, sizeof key);
    if (id == known) {
        GROW(files->tables, files->capacity, id + 1);
        files->tables[id] = open_table(thread->tid, mapping);
    }
    struct cfi_table *table = files->tables[id];
    u64 linked;
    if (!table || cfi_table_arch(table) != ARCH ||
        !cfi_address_of(table, address - mapping->start + mapping->offset, &linked))
        return NULL;
    const struct cfi_row *row = cfi_row_at(table, linked);
    return row->kind == CFI_CALL ? row : NULL;
}

static bool read_code(const struct blocked_thread *thread, u64 address, void *code, size_t size)
{
    return gate_memory_read_all(thread->memory, address, code, size);
}

static bool is_based_on(const struct cfi_row *row, unsigned number)
{
    return row && !row->cfa_expression && row->cfa_register == number;
}

/* Where the function around `pc` copies its stack pointer to its frame pointer, or 0. The rows
 * tell that instruction from other bytes that look like it. */
static u64 find_prologue(const struct blocked_thread *thread, u64 pc)
{
    static const u8 move[] = {0x48, 0x89, 0xe5};
    u8 code[4096 + sizeof move];
    u64 lowest = MAX(proc_maps_find(thread->maps, pc)->start, pc - MIN(pc, FUNCTION_SIZE_MAX));
    for (u64 end = pc; end > lowest + sizeof move;) {
        size_t size = MIN(end - lowest, sizeof code);
        u64 start = end - size;
        if (!read_code(thread, start, code, size))
            return 0;
        for (size_t i = size - sizeof move + 1; i--;)
            if (memcmp(code + i, move, sizeof move) == 0 &&
                is_based_on(row_at(thread, start + i), ARCH->sp) &&
                is_based_on(row_at(thread, start + i + sizeof move), ARCH->fp))
                return start + i;
        end = start + sizeof move - 1;
    }
    return 0;
}

/* The operand of the first subtraction from the stack pointer. */
static u64 locals_size(const u8 *code, size_t size)
{
    for (const u8 *at = code; at + 7 <= code + size; at++) {
        u32 wide;
        memcpy(&wide, at + 3, sizeof wide);
        if (memcmp(at, "\x48\x83\xec", 3) == 0)
            return at[3];
        if (memcmp(at, "\x48\x81\xec", 3) == 0)
            return wide;
        if (memcmp(at, "\x48\x83\xc4\x80", 4) == 0) /* gcc adds -128, which is shorter */
            return 128;
    }
    return 0;
}

static bool follows_call(const struct blocked_thread *thread, u64 address)
{
    const struct proc_mapping *mapping = proc_maps_find(thread->maps, address - 1);
    u8 code[7];
    if (!mapping || !(mapping->prot & PROT_EXEC) ||
        !read_code(thread, address - sizeof code, code, sizeof code))
        return false;
    for (size_t i = 0; i + 1 < sizeof code; i++)
        if (code[i] == 0xff && (code[i + 1] & 0x38) == 0x10)
            return true;
    return code[2] == 0xe8;
}

/* For an x86-64 frame that is based on its frame pointer: that lies above the stack pointer by what
 * the prologue pushed and reserved, and has a return address above it. 0 if it does not. */
static u64 frame_pointer_of(const struct blocked_thread *thread, const struct cfi_row *row, u64 pc,
                            u64 sp)
{
    u8 code[PROLOGUE_SIZE + 7] = {0};
    u64 prologue = find_prologue(thread, pc);
    if (!prologue || !read_code(thread, prologue, code, MIN(pc - prologue, PROLOGUE_SIZE)))
        return 0;
    s32 lowest = row->record_offset;
    for (u32 i = 0; i < row->rule_count; i++)
        if (row->rules[i].kind == CFI_AT_OFFSET)
            lowest = MIN(lowest, row->rules[i].offset);
    u64 least = sp + (u64)((s64)row->record_offset - lowest) + locals_size(code, sizeof code);
    for (u64 fp = (least + 15) & ~15ULL; fp <= least + PUSHED_ARGUMENTS_MAX; fp += 16) {
        u64 returns_to;
        if (cfi_read(&thread->stack, fp + 8, &returns_to) && follows_call(thread, returns_to))
            return fp;
    }
    return 0;
}

/* Until a frame saves or uses the frame pointer, its caller's value is the register's. */
void blocked_find_frame(const struct blocked_thread *thread, u64 regs[UNWIND_REG_COUNT])
{
    const struct cfi_arch *arch = ARCH;
    struct cfi_frame frame = {.pc = regs[UNWIND_REG_PC]};
    cfi_set(&frame, arch->sp, regs[UNWIND_REG_SP]);
    for (int depth = 0; depth < FRAMES_MAX; depth++) {
        u64 pc = frame.pc - 1; /* the first follows a system call */
        u64 sp = frame.registers[arch->sp];
        const struct cfi_row *row = row_at(thread, pc);
        if (!row)
            return;
        if (arch->machine == EM_X86_64 && row->frame_record) {
            u64 fp = frame_pointer_of(thread, row, pc, sp);
            regs[UNWIND_REG_FP] = fp ? fp : UNWIND_REG_UNKNOWN;
            return;
        }
        if (row->frame_record && is_based_on(row, arch->sp)) {
            regs[UNWIND_REG_FP] = sp + (u64)((s64)row->cfa_offset + row->record_offset);
            return;
        }
        if (cfi_step(arch, row, &thread->stack, &frame) != CFI_DONE || cfi_knows(&frame, arch->fp))
            return;
    }
}

void blocked_files_free(struct blocked_files *files)
{
    for (u32 i = 0; i < files->keys.count; i++)
        cfi_close(files->tables[i]);
    free(files->tables);
    intern_free(&files->keys);
}
