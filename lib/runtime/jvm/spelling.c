#include "runtime/jvm/spelling.h"

static void add_class(struct buf *out, const char *name, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buf_u8(out, name[i] == '/' ? '.' : (u8)name[i]);
}

/* Appends the type that a descriptor begins with, and returns the rest; NULL if there is none. */
static const char *add_type(struct buf *out, const char *descriptor)
{
    static const char letters[] = "BCDFIJSZV";
    static const char *const names[] = {"byte", "char",  "double",  "float", "int",
                                        "long", "short", "boolean", "void"};
    size_t dimensions = strspn(descriptor, "[");
    const char *last = descriptor + dimensions;
    if (*last == 'L' && strchr(last, ';')) {
        const char *name = last + 1;
        last = strchr(name, ';');
        add_class(out, name, (size_t)(last - name));
    } else if (*last && strchr(letters, *last)) {
        buf_puts(out, names[strchr(letters, *last) - letters]);
    } else {
        return NULL;
    }
    while (dimensions--)
        buf_puts(out, "[]");
    return last + 1;
}

static void add_holder(struct buf *out, const char *holder)
{
    size_t start = out->size;
    add_class(out, holder, strlen(holder));
    /* A hidden class is "Name+0x..." inside the JVM, and "Name/0x..." outside. */
    const char *plus = strrchr(holder, '+');
    if (plus && plus[1] == '0' && plus[2] == 'x')
        out->data[start + (size_t)(plus - holder)] = '/';
}

bool jvm_spell_class(struct buf *out, const char *name)
{
    if (*name == '[')
        return add_type(out, name);
    add_holder(out, name);
    return true;
}

bool jvm_spell_method(struct buf *out, const char *holder, const char *name, const char *signature)
{
    struct buf parameters = {0};
    const char *rest = *signature == '(' ? signature + 1 : NULL;
    while (rest && *rest != ')') {
        buf_puts(&parameters, parameters.size ? ", " : "");
        rest = add_type(&parameters, rest);
    }
    rest = rest ? add_type(out, rest + 1) : NULL;
    buf_u8(out, ' ');
    add_holder(out, holder);
    buf_printf(out, ".%s(%s)", name, buf_cstr(&parameters));
    buf_free(&parameters);
    return rest && !*rest;
}
