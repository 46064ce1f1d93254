#include "symbols/elf/demangle.h"

#include <setjmp.h>
#include <stdlib.h>

/* libiberty declares allocators under two of our names. Its demanglers use neither. */
#define HAVE_DECL_BASENAME 1
#define xrealloc libiberty_xrealloc
#define xmemdup libiberty_xmemdup
#include <libiberty/demangle.h>

enum {
    /* The demanglers keep their state on the stack, in proportion to the symbol. */
    MANGLED_LENGTH_MAX = 16 << 10,
    /* Back-references let a short symbol stand for gigabytes. */
    DEMANGLED_LENGTH_MAX = 64 << 10,
};

struct output {
    struct buf *out;
    size_t start;
    jmp_buf too_long;
};

static void append(const char *text, size_t size, void *opaque)
{
    struct output *output = opaque;
    buf_add(output->out, text, size);
    if (output->out->size - output->start > DEMANGLED_LENGTH_MAX)
        longjmp(output->too_long, 1);
}

static bool run_demanglers(struct output *output, const char *symbol)
{
    /* Rust's legacy symbols are also valid C++, so Rust goes first. */
    if (rust_demangle_callback(symbol, 0, append, output))
        return true;
    output->out->size = output->start;
    return cplus_demangle_v3_callback(symbol, DMGL_NO_RECURSE_LIMIT, append, output);
}

static bool demangle_within_limit(struct output *output, const char *symbol)
{
    if (setjmp(output->too_long))
        return false;
    return run_demanglers(output, symbol);
}

void demangle(struct buf *out, const char *symbol)
{
    size_t length = strcspn(symbol, "@");
    struct output output = {.out = out, .start = out->size};
    if (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R') &&
        length <= MANGLED_LENGTH_MAX) {
        char *bare = xstrndup(symbol, length);
        bool done = demangle_within_limit(&output, bare);
        free(bare);
        if (done)
            return;
        out->size = output.start;
    }
    buf_puts(out, symbol);
}
