/* A .NET assembly in a file: its ECMA-335 metadata, and the bounds of its ReadyToRun code. It is
 * read in small pieces as they are needed, and nothing in it is trusted. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

enum image_table {
    IMAGE_MODULE = 0x00,
    IMAGE_TYPE_REF = 0x01,
    IMAGE_TYPE_DEF = 0x02,
    IMAGE_METHOD = 0x06,
    IMAGE_MODULE_REF = 0x1a,
    IMAGE_TYPE_SPEC = 0x1b,
    IMAGE_ASSEMBLY = 0x20,
    IMAGE_ASSEMBLY_REF = 0x23,
    IMAGE_NESTED_CLASS = 0x29,
    IMAGE_TABLES, /* none after these is needed */
};

/* Places in a row. Both tables of types begin alike. */
enum {
    TYPE_REF_SCOPE = 0,
    TYPE_NAME = 1,
    TYPE_NAMESPACE = 2,
    TYPE_DEF_METHODS = 5,
    METHOD_NAME = 3,
    METHOD_SIGNATURE = 4,
    MODULE_REF_NAME = 0,
    ASSEMBLY_NAME = 7,
    ASSEMBLY_REF_NAME = 6,
    IMAGE_COLUMNS = 9,
    IMAGE_SECTIONS = 8,
};

/* False unless all the bytes are there. */
typedef bool image_read_fn(void *file, u64 offset, void *out, size_t size);

struct image_span {
    u32 at; /* from the image's first byte */
    u32 size;
};

/* Set the first three and zero the rest. It borrows `file`. */
struct image {
    image_read_fn *read;
    void *file;
    u64 base; /* where it begins in the file, which may be a single-file program */

    struct {
        u32 address;
        struct image_span span;
    } sections[IMAGE_SECTIONS];
    struct image_span functions, strings, blobs;
    u8 wide_heaps;
    u32 rows[IMAGE_TABLES + 3]; /* an index can point at three more */
    u32 table_at[IMAGE_TABLES];
    u8 row_size[IMAGE_TABLES];
    u16 *type_hashes; /* of each TypeDef's own name, once image_next_type needs them */
};

/* False if it is no PE file. One of code alone, as a composite image is, has no rows. */
bool image_open(struct image *image);
void image_close(struct image *image);

/* Rows count from 1. */
bool image_row(const struct image *image, enum image_table table, u32 row,
               u32 columns[IMAGE_COLUMNS]);
/* Both append. */
bool image_string(const struct image *image, u32 index, struct buf *out);
bool image_blob(const struct image *image, u32 index, struct buf *out);
/* The TypeDef that this one is nested in, or 0. */
u32 image_enclosing_type(const struct image *image, u32 row);
/* The first TypeDef after `row` that may have this name, without namespace or outer types; or 0. */
u32 image_next_type(struct image *image, const char *name, u32 row);

/* Whether that offset in the file lies in one of its sections. */
bool image_holds(const struct image *image, u64 offset);
/* The size of the function that begins at that offset, without its exception handlers; or 0. */
u32 image_function_size(const struct image *image, u64 offset);

/* A number in one, two or four bytes, as signatures and the sizes of blobs have it. */
u32 take_compressed_number(struct cursor *in);
