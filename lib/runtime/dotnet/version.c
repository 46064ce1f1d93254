#include "runtime/dotnet/version.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    NEWEST_KNOWN = 10,
    FIRST_TO_WAKE = 8,
    FIRST_SAFE_PATCH_OF_10 = 12,
    UNOFFICIAL_MAJOR = 42,
};

/* "A.B.C", and returns what follows; NULL for other text. */
static const char *parse_numbers(const char *text, long numbers[3])
{
    for (int i = 0; i < 3; i++) {
        char *end;
        if ((i && *text++ != '.') || !isdigit((u8)*text))
            return NULL;
        numbers[i] = strtol(text, &end, 10);
        text = end;
    }
    return text;
}

struct dotnet_version dotnet_version_of(const char *text, const char *path)
{
    static const char framework[] = "/Microsoft.NETCore.App/";
    long numbers[3];
    /* 8.0.15 of the year 2025 is "8.0.1525". 3.1 calls itself 4.700. */
    if (starts_with(text, DOTNET_VERSION_TAG) &&
        parse_numbers(text + strlen(DOTNET_VERSION_TAG), numbers) && numbers[0] != UNOFFICIAL_MAJOR)
        return (struct dotnet_version){numbers[0], numbers[2] / 100};
    const char *folder = strstr(path, framework);
    const char *end = folder ? parse_numbers(folder + strlen(framework), numbers) : NULL;
    return end && *end == '/' ? (struct dotnet_version){numbers[0], numbers[2]}
                              : (struct dotnet_version){0};
}

enum dotnet_map dotnet_map_of(struct dotnet_version version)
{
    if (!version.major || version.major > NEWEST_KNOWN ||
        (version.major == 10 && version.patch < FIRST_SAFE_PATCH_OF_10))
        return DOTNET_MAP_UNSURE;
    return version.major < FIRST_TO_WAKE ? DOTNET_MAP_AT_START : DOTNET_MAP_ANY_TIME;
}
