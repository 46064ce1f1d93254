#include "record/plan/doctor.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/text.h"

static void print_cell(const char *text, char after)
{
    for (; *text; text++)
        putchar((u8)*text < ' ' ? ' ' : *text);
    putchar(after);
}

void doctor_print_findings(struct plan *plan)
{
    for (const struct recorder *const *row = recorders; *row; row++) {
        struct refusal found = {0};
        if (!(*row)->area)
            continue;
        bool works = (*row)->examine(plan, &found);
        printf("%s\t%s\t", (*row)->area, works ? "ok" : found.code);
        print_cell(found.why.text, '\t');
        print_cell(found.why.fix, '\n');
    }
}

static const char *next_cell(char **rest)
{
    const char *cell = strsep(rest, "\t\n");
    return cell ? cell : "";
}

void doctor_print_json(const struct plan *plan, FILE *findings)
{
    json_t *checks = json_array(), *problems = json_array();
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, findings) > 0;) {
        char *rest = line;
        const char *area = next_cell(&rest), *status = next_cell(&rest);
        const char *text = next_cell(&rest), *fix = next_cell(&rest);
        json_array_append_new(checks, json_pack("{so so so}", "name", json_text(area), "status",
                                                json_text(status), "detail", json_text(text)));
        if (strcmp(status, "ok") != 0)
            json_array_append_new(problems,
                                  json_pack("{so so so}", "code", json_text(status), "cause",
                                            json_text(text), "fix", json_text(fix)));
    }
    free(line);
    const struct recorder *recorder = plan->recorder;
    struct buf out = {0};
    json_write(&out,
               json_pack("{so so so so so}", "recorder",
                         json_text(recorder ? recorder->name : NULL), "event",
                         json_text(recorder ? plan->event : NULL), "perf",
                         json_text(recorder && recorder->is_foreign ? plan->program_path : NULL),
                         "checks", checks, "problems", problems),
               JSON_INDENT(2));
    puts(buf_cstr(&out));
    buf_free(&out);
}
