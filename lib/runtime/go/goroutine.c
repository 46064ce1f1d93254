#include "runtime/go/goroutine.h"

#include <elf.h>
#include <stdlib.h>
#include <xxhash.h>

#include "runtime/walk/host.h"

enum {
    CALLERS_MAX = 256,
    BELOW_RECORD = 1024,
    STACK_READ_FIRST = 4096,
    STACK_READ_MAX = 128 << 10,
    GOROUTINE_STACK_END = 8, /* where the runtime's record of a goroutine has it */
    READINGS_LEAST = 4,
    READINGS_AFTER_CHANGE = 64,
    PAUSES_MAX = 6,
    PAUSE_NS = 250000,
    PAUSE_SHARE = 20, /* of our time, one part in this many may go to pauses */
    READING_INTERVAL_NS = 1000000,
    SIZE_BUDGET = 256 << 10,
};

/* Where a goroutine's stack was left: at a frame record, or at a depth from its end. */
struct origin {
    u64 fp;
    u64 goroutine;
    u64 depth;
};

struct reading {
    u64 function; /* that the switch runs; 0 if it does not say */
    size_t count;
    u64 callers[CALLERS_MAX];
};

struct sighting {
    u64 since; /* the first reading that gave these callers */
    u64 last;
    u32 readings;
    bool changed; /* other callers have been seen here */
    size_t count;
    u64 callers[];
};

struct search {
    struct goroutines *goroutines;
    struct go_code *code;
    const struct walk_frame *frame;
    const struct go_place *place;
    struct origin origin;
    u64 callee_pc;
};

/* asmcgocall notes both on the system stack: further up where it has no frame of its own. */
static bool find_origin(const struct walk_frame *frame, const struct go_place *place,
                        struct origin *origin)
{
    const struct cfi_arch *arch = frame->arch;
    *origin = (struct origin){0};
    if (place->role != GO_CALLS_C) {
        origin->fp = cfi_knows(&frame->regs, arch->fp) ? frame->regs.registers[arch->fp] : 0;
        return origin->fp;
    }
    u64 sp = frame->regs.registers[arch->sp];
    for (u64 at = sp; !frame->interrupted && at <= sp + 40; at += 40) {
        bool x86 = arch->machine == EM_X86_64;
        if ((at == sp && !place->depth) ||
            !cfi_read(&frame->stack, at + (x86 ? 8 : 0), &origin->goroutine) ||
            !cfi_read(&frame->stack, at + (x86 ? 0 : 8), &origin->depth))
            continue;
        if (origin->goroutine >> 32 && origin->depth && origin->depth < 1 << 30)
            return true;
    }
    return false;
}

/* Follows the stack to the goroutine's first function, and checks each frame against the frame
 * pointers and against the call that made it. */
static enum cfi_result take_callers(const struct search *search, const struct cfi_stack *stack,
                                    u64 sp, struct reading *reading)
{
    const struct cfi_arch *arch = search->frame->arch;
    struct go_place place = *search->place, caller;
    struct cfi_frame regs = {0};
    cfi_set(&regs, arch->sp, sp);
    for (reading->count = 0; reading->count < CALLERS_MAX; place = caller) {
        enum cfi_result result = go_frame_step(arch, &place, false, stack, &regs);
        u64 called;
        if (result != CFI_DONE)
            return result;
        if (!go_place_at(search->code, search->frame, regs.pc - 1, &caller))
            return CFI_INVALID;
        reading->callers[reading->count++] = regs.pc;
        if (caller.role == GO_ROOT)
            return CFI_DONE;
        enum go_call call = go_call_to(search->code, search->frame, regs.pc, &place, &called);
        if (call == GO_CALL_OTHER || call == GO_CALL_NONE || caller.role != GO_PLAIN ||
            (reading->count == 1 && call != GO_CALL_SAME) ||
            (cfi_knows(&regs, arch->fp) &&
             regs.registers[arch->fp] != go_frame_record(arch, &caller, regs.registers[arch->sp])))
            return CFI_INVALID;
    }
    return CFI_INVALID;
}

/* Go's heap, which holds its stacks, is mapped in large pieces: only a read of the last fails. */
static bool copy_stack(struct buf *copy, struct memory *memory, u64 start, size_t size)
{
    copy->size = 0;
    return memory_copy_now(memory, start, buf_extend(copy, size), size);
}

static bool read_goroutine(const struct search *search, struct reading *reading)
{
    const struct walk_frame *frame = search->frame;
    const struct origin *origin = &search->origin;
    struct memory *memory = walk_host_memory(search->code->calls.host, frame);
    struct buf *copy = &search->goroutines->stack;
    u64 end = 0, sp = 0, argument = 0;
    if (!memory || (!origin->fp && !memory_copy_now(memory, origin->goroutine + GOROUTINE_STACK_END,
                                                    &end, sizeof end)))
        return false;
    u64 start = (origin->fp ? origin->fp : end - origin->depth) - BELOW_RECORD;
    struct cfi_stack stack;
    enum cfi_result result = CFI_PAST_STACK;
    for (size_t size = STACK_READ_FIRST; result == CFI_PAST_STACK; size *= 2) {
        if (size > STACK_READ_MAX || !copy_stack(copy, memory, start, size))
            return false;
        stack = (struct cfi_stack){start, copy->data, size};
        sp = origin->fp
                 ? go_base_before_switch(search->code, frame, search->place, &stack, origin->fp)
                 : end - origin->depth;
        result = sp ? take_callers(search, &stack, sp, reading) : CFI_INVALID;
    }
    /* On both machines the first argument lies one word past the frame. */
    cfi_read(&stack, sp + search->place->depth + 8, &argument);
    reading->function = search->place->role == GO_CALLS_C ? argument : 0;
    if (result == CFI_DONE && search->place->role == GO_SYSTEMSTACK)
        return cfi_read(&stack, argument, &reading->function) ||
               memory_copy(memory, argument, &reading->function, sizeof reading->function);
    return result == CFI_DONE;
}

static u64 key_of(const struct search *search, u64 first, u64 second)
{
    u64 parts[] = {search->frame->process->index, first, second, search->origin.depth};
    return XXH3_64bits(parts, sizeof parts - (second ? 0 : sizeof parts[0]));
}

static u64 sighting_key(const struct search *search, u64 function)
{
    return key_of(search, function ? function : search->place->entry,
                  search->origin.fp | search->origin.goroutine);
}

/* The function that the sample's switch ran; 0 if the switch names none, or it is not known yet. */
static u64 sampled_function(const struct search *search)
{
    struct go_place callee;
    if (search->place->role == GO_SYSTEMSTACK)
        return go_place_at(search->code, search->frame, search->callee_pc, &callee) ? callee.entry
                                                                                    : 0;
    const struct map_slot *slot =
        map_find(&search->goroutines->c_functions, key_of(search, search->callee_pc, 0));
    return slot && search->place->role == GO_CALLS_C ? slot->number : 0;
}

static void file_reading(const struct search *search, const struct reading *reading, u64 now)
{
    struct goroutines *goroutines = search->goroutines;
    struct map_slot *slot =
        map_put(&goroutines->sightings, sighting_key(search, reading->function));
    struct sighting *sighting = slot->pointer;
    size_t size = reading->count * sizeof reading->callers[0];
    if (!sighting || sighting->count != reading->count ||
        memcmp(sighting->callers, reading->callers, size) != 0) {
        bool changed = sighting;
        goroutines->size += changed ? 0 : sizeof *sighting + size + 2 * sizeof *slot;
        sighting = slot->pointer = xrealloc(sighting, 1, sizeof *sighting + size);
        *sighting = (struct sighting){.since = now, .changed = changed, .count = reading->count};
        memcpy(sighting->callers, reading->callers, size);
    }
    sighting->readings += now - sighting->last >= PAUSE_NS;
    sighting->last = now - sighting->last >= PAUSE_NS ? now : sighting->last;
}

static bool look(const struct search *search)
{
    struct reading reading;
    const struct walk_frame *frame = search->frame;
    if (!read_goroutine(search, &reading))
        return false;
    file_reading(search, &reading, monotonic_ns());
    if (search->place->role == GO_CALLS_C && !sampled_function(search) &&
        function_leads_to(walk_host_memory(search->code->calls.host, frame), frame->arch,
                          reading.function, search->callee_pc) == LEADS_THERE) {
        struct map_slot *slot =
            map_put(&search->goroutines->c_functions, key_of(search, search->callee_pc, 0));
        slot->number = reading.function;
        search->goroutines->size += 2 * sizeof *slot;
    }
    return true;
}

static const struct sighting *sighting_of(const struct search *search)
{
    u64 function = sampled_function(search);
    return function || search->place->role == GO_SETS_SP
               ? map_get(&search->goroutines->sightings, sighting_key(search, function))
               : NULL;
}

/* Readings that are taken back to back show one moment, so it waits between them. */
static const struct sighting *look_until_sure(const struct search *search)
{
    struct goroutines *goroutines = search->goroutines;
    const struct sighting *sighting = sighting_of(search);
    u64 now = monotonic_ns();
    if (sighting && now - sighting->last < READING_INTERVAL_NS)
        return sighting;
    for (int pauses = 0; look(search); pauses++) {
        sighting = sighting_of(search);
        if (!sighting || sighting->changed || sighting->readings >= READINGS_LEAST ||
            pauses == PAUSES_MAX || goroutines->next_pause > now + NS_PER_SECOND)
            break;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
        goroutines->next_pause = MAX(goroutines->next_pause, now) + (u64)PAUSE_NS * PAUSE_SHARE;
    }
    return sighting_of(search);
}

bool goroutine_emit(struct goroutines *goroutines, struct go_code *code, struct walk_frame *frame,
                    const struct go_place *place, u64 callee_pc)
{
    struct search search = {goroutines, code, frame, place, .callee_pc = callee_pc};
    if (!find_origin(frame, place, &search.origin))
        return false;
    if (goroutines->size > SIZE_BUDGET)
        goroutines_free(goroutines);
    const struct sighting *sighting = look_until_sure(&search);
    if (!sighting || sighting->readings < READINGS_LEAST)
        return false;
    /* Where the callers have changed, only a long run of readings around the sample will do. */
    u64 time = frame->sample->who.time;
    if (sighting->changed && (sighting->readings < READINGS_AFTER_CHANGE ||
                              sighting->since > time || sighting->last < time))
        return false;
    bool room = walk_emit(frame, frame->regs.pc);
    for (size_t i = 0; i < sighting->count; i++)
        room = walk_emit(frame, sighting->callers[i]);
    return room;
}

void goroutines_free(struct goroutines *goroutines)
{
    MAP_EACH(slot, &goroutines->sightings)
    {
        free(slot->pointer);
    }
    map_free(&goroutines->sightings);
    map_free(&goroutines->c_functions);
    buf_free(&goroutines->stack);
    *goroutines = (struct goroutines){.next_pause = goroutines->next_pause};
}
