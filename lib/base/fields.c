#include "base/fields.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *format_list(const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(NULL, 0, format, args);
    size_t size = (size_t)MAX(length, 0) + 1;
    char *text = xcalloc(1, size);
    vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

void field_print(const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *value = format_list(format, args);
    va_end(args);
    for (char *at = value; *at; at++)
        if ((u8)*at < ' ')
            *at = ' ';
    printf("%s\t%s\n", key, value);
    free(value);
}

void words_add(struct words *words, const char *format, ...)
{
    GROW(words->items, words->capacity, words->count + 2);
    va_list args;
    va_start(args, format);
    words->items[words->count++] = format_list(format, args);
    va_end(args);
}

void words_split(struct words *words, const char *text)
{
    for (size_t length; *text; text += length + (text[length] == ' ')) {
        length = strcspn(text, " ");
        words_add(words, "%.*s", (int)length, text);
    }
}

bool words_print(const char *key, const struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (strpbrk(words->items[i], "\t\n"))
            return false;
    fputs(key, stdout);
    for (size_t i = 0; i < words->count; i++)
        printf("\t%s", words->items[i]);
    putchar('\n');
    return true;
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}
