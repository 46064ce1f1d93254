/* The section holds a u64 address and a u8 quantum. Then come the functions from that address on,
 * with no gaps: a u8 role, a varint size, a varint length, and a program of that length. */
#include "runtime/go/frames.h"

#include <elf.h>
#include <stdlib.h>

#include "runtime/go/pclntab.h"

enum {
    HEADER_SIZE = 9,
    PREFIX_SIZE_MAX = 1 + 2 * 10,
    PROGRAM_SIZE_MAX = 64 << 10,
    SECTION_SIZE_MAX = 64 << 20,
    FUNCTIONS_A_MARK = 32,
    DEPTH_MAX = 1 << 30,
    EDGE_SIZE = 16, /* the two instructions that save and set a frame pointer */
};

struct mark {
    u64 address;
    u64 offset;
};

struct go_frames {
    struct elffile *file;
    struct window section;
    u8 quantum;
    struct mark *marks;
    size_t mark_count;
    size_t mark_capacity;
};

struct entry {
    u8 role;
    u64 size;
    u64 program_at;
    u64 program_size;
};

/* Go 1.16 does not mark the functions that set the stack pointer. */
static const struct {
    const char *name;
    enum go_role role;
} roles[] = {
    {"runtime.goexit", GO_ROOT},
    {"runtime.mstart", GO_ROOT},
    {"runtime.rt0_go", GO_ROOT},
    {"runtime.clone", GO_ROOT},
    {"runtime.mcall", GO_ROOT},
    {"runtime.morestack", GO_ROOT},
    {"runtime.nanotime1", GO_SETS_SP},
    {"runtime.walltime1", GO_SETS_SP},
    {"runtime.systemstack", GO_SYSTEMSTACK},
    {"runtime.asmcgocall", GO_CALLS_C},
    {"runtime.cgocallback", GO_CALLBACK},
    {"runtime.systemstack_switch", GO_LEFT_STACK},
    {"runtime.asyncPreempt", GO_INJECTED},
    {"runtime.sigpanic", GO_INJECTED},
    {"runtime.sigtramp", GO_HANDLER},
    {"runtime.gogo", GO_OPAQUE},
    {"gogo", GO_OPAQUE},
};

static enum go_role role_of(const struct pclntab *table, const struct pclntab_function *function)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        enum go_role role = roles[i].role;
        if (strcmp(function->name, roles[i].name) != 0)
            continue;
        /* The wrapper that adapts a function to the other calling convention has its name too. */
        bool switches = role == GO_SYSTEMSTACK || role == GO_CALLS_C || role == GO_CALLBACK;
        return switches && table->has_flags && !function->sets_sp ? GO_PLAIN : role;
    }
    return function->sets_sp ? GO_SETS_SP : GO_PLAIN;
}

static void put_varint(struct buf *out, u64 value)
{
    for (; value >= 0x80; value >>= 7)
        buf_u8(out, (u8)(value | 0x80));
    buf_u8(out, (u8)value);
}

static void put_entry(struct buf *out, enum go_role role, u64 size, struct cursor program)
{
    buf_u8(out, role);
    put_varint(out, size);
    put_varint(out, cursor_left(&program));
    buf_add(out, program.at, cursor_left(&program));
}

bool go_frames_write(struct elffile *file, struct buf *out)
{
    struct pclntab table;
    if (!pclntab_open(&table, file))
        return false;
    u64 next = table.text_start;
    buf_u64(out, next);
    buf_u8(out, table.quantum);
    for (u64 i = 0; i < table.count && out->size < SECTION_SIZE_MAX; i++) {
        struct pclntab_function function;
        if (!pclntab_function(&table, i, &function) || function.start < next)
            continue;
        if (function.start > next)
            put_entry(out, GO_PLAIN, function.start - next, cursor_of(NULL, 0));
        enum go_role role = role_of(&table, &function);
        put_entry(out, role, function.size, pclntab_program(&table, &function));
        next = function.start + function.size;
    }
    pclntab_close(&table);
    return true;
}

/* Reads the entry at a mark, and moves the mark past it. */
static bool take_entry(struct go_frames *frames, struct mark *mark, struct entry *entry)
{
    struct cursor in = window_at(&frames->section, mark->offset, PREFIX_SIZE_MAX);
    const u8 *start = in.at;
    entry->role = cursor_u8(&in);
    entry->size = cursor_uleb(&in);
    entry->program_size = cursor_uleb(&in);
    entry->program_at = mark->offset + (u64)(in.at - start);
    mark->offset = entry->program_at + entry->program_size;
    return !in.bad && entry->program_size <= PROGRAM_SIZE_MAX &&
           !__builtin_add_overflow(mark->address, entry->size, &mark->address);
}

struct go_frames *go_frames_open(struct elffile *file)
{
    struct window section =
        file ? elffile_window(file, GO_FRAMES_SECTION, 1024) : (struct window){0};
    if (section.size <= HEADER_SIZE || section.size > SECTION_SIZE_MAX + 2 * PROGRAM_SIZE_MAX) {
        if (file)
            elffile_close(file);
        return NULL;
    }
    struct go_frames *frames = xcalloc(1, sizeof *frames);
    frames->file = file;
    frames->section = section;
    struct cursor in = window_at(&frames->section, 0, HEADER_SIZE);
    struct mark mark = {cursor_u64(&in), HEADER_SIZE};
    frames->quantum = cursor_u8(&in);
    struct entry entry;
    size_t count = 0;
    do {
        if (count++ % FUNCTIONS_A_MARK)
            continue;
        GROW(frames->marks, frames->mark_capacity, frames->mark_count + 1);
        frames->marks[frames->mark_count++] = mark;
    } while (take_entry(frames, &mark, &entry));
    return frames;
}

void go_frames_close(struct go_frames *frames)
{
    if (!frames)
        return;
    window_release(&frames->section);
    elffile_close(frames->file);
    free(frames->marks);
    free(frames);
}

static bool run_program(struct cursor in, u8 quantum, u64 offset, struct go_place *place)
{
    bool found = false;
    u32 depth = UINT32_MAX;
    for (u64 start = 0, end; cursor_left(&in); start = end) {
        u32 change = (u32)cursor_uleb(&in);
        depth += change & 1 ? ~(change >> 1) : change >> 1;
        end = start + (u64)(u32)cursor_uleb(&in) * quantum;
        if (in.bad || depth > DEPTH_MAX)
            return false;
        place->has_frame |= depth > 0;
        if (offset < start || offset >= end)
            continue;
        found = true;
        place->depth = depth;
        place->at_edge = offset - start < EDGE_SIZE || end - offset <= EDGE_SIZE / 2;
    }
    return found;
}

bool go_frames_find(struct go_frames *frames, u64 address, struct go_place *place)
{
    size_t low = 0, high = frames->mark_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(frames->marks[middle].address <= address ? &low : &high) = middle;
    }
    struct mark mark = frames->marks[low];
    struct entry entry;
    if (address < mark.address)
        return false;
    while (mark.address <= address)
        if (!take_entry(frames, &mark, &entry))
            return false;
    *place = (struct go_place){.entry = mark.address - entry.size, .role = entry.role};
    struct cursor in = window_at(&frames->section, entry.program_at, entry.program_size);
    return run_program(cursor_slice(&in, entry.program_size), frames->quantum,
                       address - place->entry, place);
}

/* On x86-64 the record ends the frame. On arm64 the return address begins it, and the caller's
 * frame pointer lies just outside. */
u64 go_frame_record(const struct cfi_arch *arch, const struct go_place *place, u64 sp)
{
    return sp - 8 + (arch->machine == EM_X86_64 ? place->depth : 0);
}

u64 go_frame_base(const struct cfi_arch *arch, const struct go_place *place, u64 record)
{
    return record - go_frame_record(arch, place, 0);
}

enum cfi_result go_frame_step(const struct cfi_arch *arch, const struct go_place *place,
                              bool interrupted, const struct cfi_stack *stack,
                              struct cfi_frame *regs)
{
    bool x86 = arch->machine == EM_X86_64;
    u64 sp = regs->registers[arch->sp], record = go_frame_record(arch, place, sp), pc, outer;
    if (x86 || place->depth) {
        if (!cfi_read(stack, record + 8, &pc))
            return CFI_PAST_STACK;
    } else if (interrupted && cfi_knows(regs, arch->return_address)) {
        pc = regs->registers[arch->return_address];
    } else {
        return CFI_UNKNOWN;
    }
    bool in_place = cfi_knows(regs, arch->fp) && regs->registers[arch->fp] == record;
    bool saved = place->depth && (!interrupted || !place->at_edge || in_place);
    regs->known &= saved ? 0 : 1U << arch->fp;
    if (saved && cfi_read(stack, record, &outer))
        cfi_set(regs, arch->fp, outer);
    cfi_set(regs, arch->sp, sp + place->depth + (x86 ? 8 : 0));
    regs->pc = pc;
    return CFI_DONE;
}
