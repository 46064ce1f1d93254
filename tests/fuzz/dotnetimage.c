/* A .NET assembly: spell its methods, find them again by name, and size its ReadyToRun code. */
#include "runtime/dotnet/methods/spelling.h"
#include "runtime/dotnet/nettrace/sources.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

enum {
    ROWS_MAX = 24,
    CODE_STEP = 1024,
};

static bool read_part(void *file, u64 offset, void *out, size_t size)
{
    struct cursor in = *(const struct cursor *)file;
    cursor_take(&in, offset);
    cursor_copy(&in, out, size);
    return !in.bad;
}

static void spell(struct image *image, u32 row)
{
    u32 method[IMAGE_COLUMNS], type[IMAGE_COLUMNS];
    struct buf name = {0}, type_name = {0}, spelt = {0}, again = {0};
    image_row(image, IMAGE_METHOD, row, method);
    image_row(image, IMAGE_TYPE_DEF, row % 4 + 1, type);
    image_string(image, method[METHOD_NAME], &name);
    image_string(image, type[TYPE_NAME], &type_name);
    struct method_words words = {buf_cstr(&type_name), buf_cstr(&name), "void  ()"};
    spell_from_image(image, row, "Own", &words, &spelt);
    words.signature = buf_cstr(&spelt);
    spell_from_event("Own", &words, &again);
    find_method_row(image, &words);
    buf_free(&again);
    buf_free(&spelt);
    buf_free(&type_name);
    buf_free(&name);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct cursor file = cursor_of(data, size);
    struct image image = {.read = read_part, .file = &file};
    if (image_open(&image)) {
        for (u32 row = 1; row <= MIN(image.rows[IMAGE_METHOD], (u32)ROWS_MAX); row++)
            spell(&image, row);
        for (u64 offset = 0; offset < size; offset += CODE_STEP)
            image_function_size(&image, offset);
    }
    image_close(&image);
    struct intern declared = {0}, guessed = {0};
    sources_find(data, size, &declared, &guessed);
    intern_free(&declared);
    intern_free(&guessed);
    return 0;
}
