/* A sequence has an entry for each position at which its line may change, and an index that counts
 * the entries up to any position: outright for the first few, and then in blocks of bits. */
#include "runtime/ruby/ruby.h"

enum {
    OUTRIGHT_WORDS = 6,
    OUTRIGHT = OUTRIGHT_WORDS * RANKS_PER_WORD,
    BLOCK_BITS = 512,
};

struct block {
    u32 before; /* entries */
    u64 partial_counts;
    u64 bits[BLOCK_BITS / 64];
};

static u64 entries_up_to(struct memory *memory, u64 index, u64 position)
{
    if (position < OUTRIGHT) {
        u64 ranks = memory_u64(memory, index + position / RANKS_PER_WORD * sizeof(u64));
        return ranks >> position % RANKS_PER_WORD * RANK_BITS & ((1 << RANK_BITS) - 1);
    }
    struct block block;
    u64 number = (position - OUTRIGHT) / BLOCK_BITS, bit = (position - OUTRIGHT) % BLOCK_BITS;
    memory_copy(memory, index + OUTRIGHT_WORDS * sizeof(u64) + number * sizeof block, &block,
                sizeof block);
    u64 count = block.before + (u64)__builtin_popcountll(block.bits[bit / 64] << (63 - bit % 64));
    for (u64 i = 0; i < bit / 64; i++)
        count += (u64)__builtin_popcountll(block.bits[i]);
    return count;
}

s32 ruby_line(const struct ruby_layout *layout, struct memory *memory, u64 body, u64 pc)
{
    u64 past = (pc - memory_u64(memory, body + layout->body_code)) / sizeof(u64);
    if (past > memory_u32(memory, body + BODY_CODE_WORDS))
        return 0;
    u64 index = memory_u64(memory, body + layout->body_line_index);
    u64 count = index ? entries_up_to(memory, index, past ? past - 1 : 0) : 0;
    u64 entries = memory_u64(memory, body + layout->body_lines);
    return count ? memory_s32(memory, entries + (count - 1) * LINE_ENTRY_SIZE) : 0;
}
