/* Holds an excerpt of a kallsyms file to the whole: the same name for each wanted address, and for
 * any other that name or none. */
#include "symbols/store/excerpt.h"

#include "base/file.h"
#include "check.h"
#include "symbols/naming/internal.h"

#define BASE 0xffffffff81000000ULL

enum {
    FUNCTIONS = 3000,
    SPACE = 16 * FUNCTIONS,
    SLIDE = 0x200000,
};

/* With aliases and data, and with modules that are out of order. */
static int make_table(u64 *seed)
{
    struct buf text = {0};
    buf_printf(&text, "%016llx T _text\n", BASE);
    for (u64 i = 0, offset = 0; i < FUNCTIONS; i++) {
        bool in_module = i > FUNCTIONS / 2;
        offset = in_module ? SPACE / 2 + random_below(seed, SPACE / 2)
                           : offset + 8 * random_below(seed, 3);
        buf_printf(&text, "%016llx %c f%d%s\n", BASE + offset, "tTd"[random_below(seed, 3)], (int)i,
                   in_module ? "\t[module]" : "");
    }
    int fd = open_scratch(NULL);
    CHECK(write_all(fd, text.data, text.size) == 0);
    buf_free(&text);
    return fd;
}

static void check_one(u64 seed, size_t wanted_count)
{
    struct kallsyms_index whole = {0}, part = {0};
    struct map wanted = {0};
    struct output out = {.fd = open_scratch(NULL)};
    CHECK_EQ(kallsyms_index_open(&whole, make_table(&seed), "_text"), BASE);
    while (wanted.count < wanted_count)
        map_put(&wanted, BASE + SLIDE + random_below(&seed, SPACE + 64));
    CHECK(kallsyms_write_excerpt(&whole.file, &wanted, "_text", BASE + SLIDE, &out) == 0);
    CHECK(out.size < 80 * (wanted_count + 2));
    CHECK_EQ(kallsyms_index_open(&part, out.fd, "_text"), BASE);

    for (u64 address = BASE; address < BASE + SPACE + 64; address++) {
        struct hit want = kallsyms_index_find(&whole, address);
        struct hit got = kallsyms_index_find(&part, address);
        if (!map_find(&wanted, address + SLIDE) && strcmp(got.name, "_etext") == 0)
            continue;
        CHECK_STR(got.name, want.name);
        CHECK_STR(strchr(got.name, 0) + 1, strchr(want.name, 0) + 1);
        CHECK_EQ(got.start, want.start);
    }
    kallsyms_index_close(&whole);
    kallsyms_index_close(&part);
    map_free(&wanted);
}

int main(void)
{
    for (u64 seed = 0; seed < 4; seed++)
        check_one(seed, seed * seed * seed * 40);
    return 0;
}
