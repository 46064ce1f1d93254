#include "runtime/dotnet/events/providers.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

#define SOURCES_SET "sources"

enum {
    LEVEL_VERBOSE = 5,
    FORMAT_NETTRACE = 1,
    BUFFER_MB = 64, /* the most that the runtime holds for us; it takes only what it needs */
    NAME_SIZE_MAX = 256,
};

static const struct {
    const char *name;
    bool rundown;
    const char *providers;
    const char *summary;
} sets[] = {
#include "dotnet-events.inc"
};

void providers_add(struct providers *providers, const struct provider *provider)
{
    for (size_t i = 0; i < providers->count; i++) {
        struct provider *known = &providers->items[i];
        if (strcmp(known->name, provider->name) != 0)
            continue;
        known->keywords |= provider->keywords;
        known->level = MAX(known->level, provider->level);
        if (*provider->arguments) {
            free(known->arguments);
            known->arguments = xstrdup(provider->arguments);
        }
        return;
    }
    GROW(providers->items, providers->capacity, providers->count + 1);
    providers->items[providers->count++] = (struct provider){
        xstrdup(provider->name), xstrdup(provider->arguments), provider->keywords, provider->level};
}

/* Hexadecimal with or without 0x, as dotnet-trace takes them. */
static bool parse_keywords(const char *text, u64 *keywords)
{
    if (!text || !*text || strcmp(text, "*") == 0)
        return true;
    char *end;
    errno = 0;
    *keywords = strtoull(text, &end, 16);
    return isxdigit((u8)*text) && !*end && !errno;
}

static bool parse_level(const char *text, u32 *level)
{
    static const char *const names[] = {"LogAlways", "Critical",      "Error",
                                        "Warning",   "Informational", "Verbose"};
    if (!text || !*text)
        return true;
    for (*level = 0; *level < COUNT_OF(names); ++*level)
        if (strcasecmp(text, names[*level]) == 0 || (text[0] == '0' + (int)*level && !text[1]))
            return true;
    return false;
}

static int unknown_set(const char *name, struct error *err)
{
    struct buf known = {0};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        buf_printf(&known, "%s, ", sets[i].name);
    fail(err, EINVAL, "unknown set of .NET events '%s': not %s" SOURCES_SET " or %s", name,
         buf_cstr(&known), "PROVIDER:KEYWORDS:LEVEL");
    buf_free(&known);
    return -EINVAL;
}

static int parse_provider(struct providers *providers, char *text, struct error *err)
{
    /* A runtime takes any name in silence, so a mistyped set would record nothing. */
    if (!strpbrk(text, ":.ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        return unknown_set(text, err);
    struct provider provider = {strsep(&text, ":"), "", UINT64_MAX, LEVEL_VERBOSE};
    const char *keywords = strsep(&text, ":"), *level = strsep(&text, ":");
    if (!*provider.name || strlen(provider.name) > NAME_SIZE_MAX)
        return fail(err, EINVAL, "bad provider name '%s': empty, or too long", provider.name);
    if (!parse_keywords(keywords, &provider.keywords))
        return fail(err, EINVAL, "bad keywords '%s': not a hexadecimal number or '*'", keywords);
    if (!parse_level(level, &provider.level))
        return fail(err, EINVAL, "bad level '%s': not from 0 to 5, or a name such as Verbose",
                    level);
    provider.arguments = text ? text : "";
    providers_add(providers, &provider);
    return 0;
}

static int parse_set(struct providers *providers, const char *list, struct error *err)
{
    char *copy = xstrdup(list);
    int status = 0;
    for (char *rest = copy, *item; status == 0 && (item = strsep(&rest, ","));)
        status = parse_provider(providers, item, err);
    free(copy);
    return status;
}

static int parse_item(struct providers *providers, char *item, struct error *err)
{
    if (strcasecmp(item, SOURCES_SET) == 0) {
        providers->own_sources = true;
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        if (strcasecmp(item, sets[i].name) == 0) {
            providers->rundown |= sets[i].rundown;
            return parse_set(providers, sets[i].providers, err);
        }
    }
    providers->rundown = true;
    return parse_provider(providers, item, err);
}

int providers_parse(struct providers *providers, const char *text, struct error *err)
{
    char *copy = xstrdup(text);
    int status = 0;
    for (char *rest = copy, *item; status == 0 && (item = strsep(&rest, ","));)
        status = parse_item(providers, item, err);
    free(copy);
    return status;
}

/* A count of UTF-16 units, then the units with their NUL. */
static void put_string(struct buf *out, const char *text)
{
    struct buf clean = {0}, units = {0};
    text_clean(&clean, text);
    for (const char *at = buf_cstr(&clean); *at;) {
        u32 code = utf8_next(&at);
        if (code >= 0x10000)
            buf_u16(&units, (u16)(0xd800 | (code - 0x10000) >> 10));
        buf_u16(&units, (u16)(code >= 0x10000 ? 0xdc00 | (code & 0x3ff) : code));
    }
    if (units.size)
        buf_u16(&units, 0);
    buf_u32(out, (u32)(units.size / sizeof(u16)));
    buf_add(out, units.data, units.size);
    buf_free(&units);
    buf_free(&clean);
}

void providers_encode(const struct providers *providers, struct buf *out)
{
    buf_u32(out, providers->buffer_mb ? providers->buffer_mb : BUFFER_MB);
    buf_u32(out, FORMAT_NETTRACE);
    buf_u8(out, providers->rundown);
    buf_u32(out, (u32)providers->count);
    for (size_t i = 0; i < providers->count; i++) {
        buf_u64(out, providers->items[i].keywords);
        buf_u32(out, providers->items[i].level);
        put_string(out, providers->items[i].name);
        put_string(out, providers->items[i].arguments);
    }
}

void providers_print_environment(const struct providers *providers, const char *folder)
{
    printf("DOTNET_EnableEventPipe=1\n"
           "DOTNET_EventPipeOutputStreaming=1\n"
           "DOTNET_EventPipeOutputPath=%s/dotnet-{pid}.nettrace\n"
           "DOTNET_EventPipeCircularMB=%x\n"
           "DOTNET_EventPipeRundown=%d\n"
           "DOTNET_EventPipeConfig=",
           folder, BUFFER_MB, providers->rundown);
    for (size_t i = 0; i < providers->count; i++) {
        const struct provider *provider = &providers->items[i];
        printf("%s%s:%" PRIx64 ":%u%s%s", i ? "," : "", provider->name, provider->keywords,
               provider->level, *provider->arguments ? ":" : "", provider->arguments);
    }
    putchar('\n');
}

void providers_print_sets(void)
{
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        printf("%-12s%s\n", sets[i].name, sets[i].summary);
    printf("%-12s%s\n", SOURCES_SET, "every EventSource that the program's own assemblies define");
}

void providers_free(struct providers *providers)
{
    for (size_t i = 0; i < providers->count; i++) {
        free(providers->items[i].name);
        free(providers->items[i].arguments);
    }
    free(providers->items);
    *providers = (struct providers){0};
}
