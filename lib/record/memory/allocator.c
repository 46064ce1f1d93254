#include "record/memory/allocator.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/memory/returns.h"
#include "runtime/binary.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

/* jemalloc has these inside Redis and in Rust programs. */
static const char *const prefixes[] = {"", "je_", "_rjem_"};

/* A C++ library that has no allocator of its own calls malloc, and is seen there. */
static const struct {
    const char *name;
    enum heap_role role;
} functions[] = {
    {"malloc", ROLE_MALLOC},
    {"free", ROLE_FREE},
    {"_Znwm", ROLE_MALLOC},
    {"_ZdlPv", ROLE_FREE},
    {"_ZdlPvm", ROLE_FREE},
    {"calloc", ROLE_CALLOC},
    {"realloc", ROLE_REALLOC},
    {"_Znam", ROLE_MALLOC},
    {"_ZdaPv", ROLE_FREE},
    {"_ZdaPvm", ROLE_FREE},
    {"mallocx", ROLE_MALLOC},
    {"sdallocx", ROLE_FREE},
    {"dallocx", ROLE_FREE},
    {"rallocx", ROLE_REALLOC},
    {"free_sized", ROLE_FREE},
    {"free_aligned_sized", ROLE_FREE},
    {"mmap", ROLE_MMAP},
    {"munmap", ROLE_MUNMAP},
    {"mremap", ROLE_MREMAP},
    {"posix_memalign", ROLE_POSIX_MEMALIGN},
    {"aligned_alloc", ROLE_MEMALIGN},
    {"memalign", ROLE_MEMALIGN},
    {"reallocarray", ROLE_REALLOCARRAY},
    {"valloc", ROLE_MALLOC},
    {"_ZnwmRKSt9nothrow_t", ROLE_MALLOC},
    {"_ZnamRKSt9nothrow_t", ROLE_MALLOC},
    {"_ZnwmSt11align_val_t", ROLE_MALLOC},
    {"_ZnamSt11align_val_t", ROLE_MALLOC},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", ROLE_MALLOC},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", ROLE_MALLOC},
    {"_ZdlPvRKSt9nothrow_t", ROLE_FREE},
    {"_ZdaPvRKSt9nothrow_t", ROLE_FREE},
    {"_ZdlPvSt11align_val_t", ROLE_FREE},
    {"_ZdaPvSt11align_val_t", ROLE_FREE},
    {"_ZdlPvmSt11align_val_t", ROLE_FREE},
    {"_ZdaPvmSt11align_val_t", ROLE_FREE},
};

/* Aliases, and functions that share their end, get one probe. */
static void add_probe(struct allocator *allocator, struct elffile *file, u64 address,
                      enum heap_role role)
{
    const struct elf_layout *layout = elffile_layout(file);
    u64 offset = 0;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        if (segment->flags & PF_X && address - segment->address < segment->file_size)
            offset = address - segment->address + segment->offset;
    }
    for (size_t i = 0; i < allocator->count; i++)
        if (allocator->probes[i].offset == offset)
            return;
    GROW(allocator->probes, allocator->capacity, allocator->count + 1);
    allocator->probes[allocator->count] = (struct probe){offset, role};
    allocator->count += offset != 0;
}

static void add_function(struct allocator *allocator, struct elffile *file, u64 address,
                         enum heap_role role)
{
    struct map returns = {0};
    if (address && (role < ROLE_MALLOC || returns_find(file, address, &returns)))
        add_probe(allocator, file, address, role);
    MAP_EACH(slot, &returns)
    {
        if (!slot->number || role == ROLE_CALLOC)
            add_probe(allocator, file, slot->key, slot->number ? ROLE_LEAVE : ROLE_RETURN);
    }
    map_free(&returns);
}

static u64 find(struct elffile *file, const char *prefix, const char *name)
{
    char whole[64];
    snprintf(whole, sizeof whole, "%s%s", prefix, name);
    return elffile_function(file, whole);
}

static bool exports_malloc(int fd)
{
    struct binary binary;
    return binary_open(&binary, fd) && binary_export(&binary, "malloc", NULL, NULL);
}

struct allocator *allocator_open(int fd, bool is_program)
{
    if (fd < 0)
        return NULL;
    struct allocator *allocator = xcalloc(1, sizeof *allocator);
    allocator->fd = fd;
    struct elffile *file =
        is_program || exports_malloc(fd) ? elffile_open(fcntl(fd, F_DUPFD_CLOEXEC, 0)) : NULL;
    bool is_ours =
        file && elffile_layout(file)->is_64_bit && elffile_layout(file)->machine == OWN_MACHINE;
    for (size_t i = 0; is_ours && i < COUNT_OF(prefixes); i++) {
        if (!find(file, prefixes[i], "malloc") || !find(file, prefixes[i], "free"))
            continue;
        for (size_t j = 0; j < COUNT_OF(functions); j++)
            add_function(allocator, file, find(file, prefixes[i], functions[j].name),
                         functions[j].role);
    }
    if (file && elffile_changed(file))
        allocator->count = 0;
    if (file)
        elffile_close(file);
    if (allocator->count)
        return allocator;
    allocator_close(allocator);
    return NULL;
}

void allocator_close(struct allocator *allocator)
{
    if (!allocator)
        return;
    close(allocator->fd);
    free(allocator->probes);
    free(allocator);
}
