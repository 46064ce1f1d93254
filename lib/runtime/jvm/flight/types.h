/* The types that a chunk of a flight recording declares, and how values of them are laid out. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/map.h"

enum flight_shape {
    SHAPE_FIELDS,
    SHAPE_NUMBER,
    SHAPE_STRING,
    SHAPE_FIXED,
};

struct flight_field {
    const char *name;
    u64 type;
    bool is_constant; /* the value is a key into its type's pool */
    bool is_array;
};

struct flight_type {
    const char *name;
    enum flight_shape shape;
    u32 size; /* of SHAPE_FIXED */
    struct flight_field *fields;
    size_t field_count;
    size_t field_capacity;
};

/* Zero is empty. It owns everything here. */
struct flight_types {
    struct map by_id;
    struct intern strings;
};

/* LEB128, but that a ninth byte is whole. */
u64 flight_number(struct cursor *in);
/* Appends a string to `out`, unless that is NULL. One that lies in a pool adds nothing. */
void flight_string(struct cursor *in, struct buf *out);

/* Replaces the types with those of a metadata event, from after its size and its type. */
bool flight_types_read(struct flight_types *types, struct cursor in);
void flight_types_free(struct flight_types *types);

/* Steps over a value. A type that is NULL or makes no sense leaves the cursor bad. */
void flight_skip(const struct flight_types *types, const struct flight_type *type,
                 struct cursor *in);
/* Where that field of a value begins; a bad cursor if it has none. `of`, unless NULL, gets the
 * field's type. */
struct cursor flight_field(const struct flight_types *types, const struct flight_type *type,
                           struct cursor value, const char *name, u64 *of);
