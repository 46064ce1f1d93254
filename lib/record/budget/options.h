/* The options that the budget's tools share. */
#pragma once

#include "base/cli.h"
#include "record/budget/budget.h"

enum {
    BUDGET_OPTION_MAX_MEMORY = 0x6200,
    BUDGET_OPTION_MAX_CPU,
    BUDGET_OPTION_FOLDER,
};

/* clang-format off */
#define BUDGET_OPTIONS                                                 \
    {"max-memory", required_argument, NULL, BUDGET_OPTION_MAX_MEMORY}, \
    {"max-cpu", required_argument, NULL, BUDGET_OPTION_MAX_CPU},       \
    {"folder", required_argument, NULL, BUDGET_OPTION_FOLDER}
/* clang-format on */

#define BUDGET_HELP                                                  \
    "  --max-memory SIZE    the most that the collector may hold\n"  \
    "  --max-cpu PERCENT    the most that it may use, of one core\n" \
    "  --folder DIR         where the recording lies; on a tmpfs that is memory\n"

/* Takes the option that cli_next returned, if it is one of those. */
static inline bool budget_option(struct budget_request *request, int option)
{
    if (option == BUDGET_OPTION_MAX_MEMORY)
        request->max_memory = cli_size();
    else if (option == BUDGET_OPTION_MAX_CPU)
        request->max_cpu = cli_percent();
    else if (option == BUDGET_OPTION_FOLDER)
        request->folder = optarg;
    else
        return false;
    return true;
}
