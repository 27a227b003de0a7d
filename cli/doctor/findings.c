#include "cli/doctor/findings.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

enum { JSON_VERSION = 1, HEALTH_WIDTH = 9, NAME_WIDTH = 16 };

static const char *const health_names[] = {
    [HEALTH_OK] = "ok",
    [HEALTH_WARNING] = "warning",
    [HEALTH_FAILED] = "failed",
    [HEALTH_SKIPPED] = "skipped",
};

/* Safe for a terminal, and so valid UTF-8 for JSON too. NULL for an empty text. */
static char *printable(const char *text)
{
    AUTO(buffer_free) struct buffer safe = { 0 };
    for (struct slice rest = slice_of(text); rest.len > 0;) {
        text_add_printable(&safe, slice_split(&rest, '\n'));
        buffer_add_text(&safe, rest.len > 0 ? " " : "");
    }
    return text[0] != '\0' ? must_copy(buffer_text(&safe)) : NULL;
}

void findings_add(struct findings *list, const char *name, enum health health, const char *detail,
                  ...)
{
    char text[2 * sizeof(struct error)];
    va_list args;
    va_start(args, detail);
    vsnprintf(text, sizeof text, detail, args);
    va_end(args);
    *APPEND(list->items, list->count) = (struct finding){ name, health, printable(text) };
}

void findings_advise(struct findings *list, const char *blocker, const char *fix,
                     const char *command)
{
    struct finding *latest = &list->items[list->count - 1];
    latest->blocker = printable(blocker);
    latest->fix = printable(fix);
    latest->command = printable(command);
}

static size_t count_health(const struct findings *list, enum health health)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += list->items[i].health == health;
    return count;
}

bool findings_allow_running(const struct findings *list)
{
    return count_health(list, HEALTH_FAILED) == 0;
}

void findings_print(const struct findings *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct finding *each = &list->items[i];
        printf("%-*s%-*s%s\n", HEALTH_WIDTH, health_names[each->health], NAME_WIDTH, each->name,
               each->detail);
        if (each->fix != NULL)
            printf("%*sFix: %s%s\n", HEALTH_WIDTH + NAME_WIDTH, "", each->fix,
                   each->command != NULL ? ":" : ".");
        if (each->command != NULL)
            printf("%*s  %s\n", HEALTH_WIDTH + NAME_WIDTH, "", each->command);
    }
    if (!findings_allow_running(list))
        puts("\n`postern run` will not start here until what failed is fixed.");
    else if (count_health(list, HEALTH_WARNING) > 0)
        puts("\n`postern run` works on this host, within the limits that the warnings name.");
    else
        puts("\n`postern run` works on this host.");
}

void findings_print_json(const struct findings *list)
{
    json_t *checks = must_have(json_array());
    for (size_t i = 0; i < list->count; i++) {
        const struct finding *each = &list->items[i];
        json_t *check = json_pack("{s:s, s:s, s:s, s:s?, s:s?, s:s?}", "name", each->name, "status",
                                  health_names[each->health], "detail", each->detail, "blocker",
                                  each->blocker, "fix", each->fix, "command", each->command);
        must_succeed(json_array_append_new(checks, check) == 0);
    }
    json_t *all = must_have(json_pack("{s:i, s:b, s:o}", "version", JSON_VERSION, "can_run",
                                      findings_allow_running(list), "checks", checks));
    json_dumpf(all, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(all);
}

void findings_free(struct findings *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].detail);
        free(list->items[i].blocker);
        free(list->items[i].fix);
        free(list->items[i].command);
    }
    free(list->items);
}
