#include "report/import/tidy.h"

#include <ctype.h>
#include <string.h>

enum {
    RUST_HASH_DIGITS = 16
};

static bool has_end(struct span name, const char *end)
{
    return name.size >= strlen(end) &&
           memcmp(name.text + name.size - strlen(end), end, strlen(end)) == 0;
}

static struct span without_hash(struct span name)
{
    struct span front = name;
    while (front.size && isxdigit((u8)front.text[front.size - 1]))
        front.size--;
    if (name.size - front.size == RUST_HASH_DIGITS && has_end(front, "::h"))
        name.size = front.size - strlen("::h");
    return name;
}

/* `name` itself if it does not end in parameters. */
static struct span without_parameters(struct span name)
{
    static const char *const qualifiers[] = {" &&", " &", " volatile", " const"};
    struct span front = name;
    const char *clone = memmem(name.text, name.size, " [clone ", strlen(" [clone "));
    front.size = clone ? (size_t)(clone - name.text) : name.size;
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        front.size -= has_end(front, qualifiers[i]) ? strlen(qualifiers[i]) : 0;
    if (!has_end(front, ")"))
        return name;
    for (int depth = 0; front.size;) {
        char last = front.text[--front.size];
        if (!(depth += (last == ')') - (last == '(')))
            break;
    }
    bool is_function = front.size && !has_end(front, " ") && !has_end(front, "operator");
    return is_function ? front : name;
}

/* Only a template's name has one. It ends at the last space outside all brackets. */
static struct span without_return_type(struct span name)
{
    const char *symbolic = memmem(name.text, name.size, "operator", strlen("operator"));
    const char *start = name.text, *end = symbolic ? symbolic : name.text + name.size;
    int depth = 0;
    for (const char *at = name.text; at < end && has_end(name, ">"); at++) {
        depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
        start = *at == ' ' && !depth ? at + 1 : start;
    }
    return (struct span){start, name.size - (size_t)(start - name.text)};
}

struct span tidy_name(struct span name)
{
    if (!name.size)
        return name;
    struct span bare = without_parameters(name);
    return bare.size < name.size ? without_return_type(bare) : without_hash(name);
}
