/* The settings of a launched command. They reach every .NET that it starts, so they are given only
 * where none that it is likely to start can deadlock on them. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/msg.h"
#include "base/text.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/dotnet/version.h"
#include "runtime/launch/settings.h"

/* The runtimes that were found. */
struct survey {
    size_t count;
    char *unsure; /* the path of one, or NULL */
};

static void survey_binary(struct survey *survey, const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    char text[BINARY_TEXT_SIZE] = "";
    if (runtime_of_binary(fd) == &runtime_dotnet) {
        /* A shared framework's folder tells with no search. */
        if (!dotnet_version_of(text, path).major)
            binary_find_text(fd, DOTNET_VERSION_TAG, text);
        survey->count++;
        if (!survey->unsure && dotnet_map_of(dotnet_version_of(text, path)) == DOTNET_MAP_UNSURE)
            survey->unsure = xstrdup(path);
    }
    close(fd);
}

/* An installation, or the folder of a self-contained program. */
static void survey_folder(struct survey *survey, const char *folder, size_t size)
{
    struct buf pattern = {0};
    for (size_t i = 0; i < size; i++)
        buf_printf(&pattern, "%s%c", strchr("*?[\\", folder[i]) ? "\\" : "", folder[i]);
    buf_puts(&pattern, "/shared/Microsoft.NETCore.App/*/libcoreclr.so");
    glob_t found;
    if (size && glob(buf_cstr(&pattern), 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            survey_binary(survey, found.gl_pathv[i]);
        globfree(&found);
    }
    buf_free(&pattern);
    char *own = xformat("%.*s/libcoreclr.so", (int)size, folder);
    survey_binary(survey, own);
    free(own);
}

static void survey_beside(struct survey *survey, const char *program)
{
    if (program && *program)
        survey_folder(survey, program, path_leaf(program) - program - 1);
}

/* Where an application's host, or a script, would look. */
static void survey_installed(struct survey *survey)
{
    const char *folders[] = {launch_value("DOTNET_ROOT"),
                             launch_value("DOTNET_ROOT_X64"),
                             launch_value("DOTNET_ROOT_ARM64"),
                             "/usr/share/dotnet",
                             "/usr/lib/dotnet",
                             "/usr/lib64/dotnet"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        survey_folder(survey, folders[i], strlen(folders[i]));
    char *host = runtime_find_command("dotnet");
    survey_beside(survey, host);
    free(host);
}

static bool map_is_harmless(const struct launch *launch)
{
    struct survey survey = {0};
    survey_binary(&survey, launch->program);
    survey_beside(&survey, launch->program);
    bool is_known = survey.count;
    if (!is_known && !launch->recorded)
        survey_installed(&survey);
    if (survey.unsure && !launch->recorded) {
        msg_warn("the perf map of .NET stays off: it is not known to be harmless to '%s'",
                 survey.unsure);
        msg_fix("record it with 'collect start', which needs none");
    }
    /* A recording can wait until it sees which .NET runs. */
    bool harmless = !survey.unsure && (is_known || !launch->recorded);
    free(survey.unsure);
    return harmless;
}

bool dotnet_prepare_launch(const struct launch *launch)
{
    /* Without this, a jitdump that is on from the start stops after two records. */
    if (!*launch_value("COMPlus_PerfMapStubGranularity"))
        setenv("DOTNET_PerfMapStubGranularity", "2", 0);
    if (*launch_value("DOTNET_PerfMapEnabled") || *launch_value("COMPlus_PerfMapEnabled") ||
        !map_is_harmless(launch))
        return false;
    setenv("DOTNET_PerfMapEnabled", "1", 1);
    setenv("COMPlus_PerfMapEnabled", "1", 1); /* the only spelling before .NET 6 */
    return true;
}
