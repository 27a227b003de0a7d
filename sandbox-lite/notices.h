/* notices.h - what the user is to be told before or after the command, some of it only once. */
#pragma once

#include "base/error.h"
#include "base/strings.h"
#include "base/table.h"

/* Starts zeroed. Then it remembers nothing from earlier runs. */
struct notices {
    bool is_quiet;
    struct strings lines; /* not yet printed */
    char *memo_path;
    struct table remembered;
    struct strings unsaved;
};

/* Reads what this project's earlier runs remembered. The file is out of every sandbox's reach. */
MUST_USE bool notices_load(struct notices *notices, const char *memo_path, struct error *err);

/* One line each, which may hold a hostile name. --quiet drops a note, but never a warning. */
PRINTF(2, 3) void notices_note(struct notices *notices, const char *format, ...);
PRINTF(2, 3) void notices_warn(struct notices *notices, const char *format, ...);

/* A fact is a word for its kind, such as "hidden", and any text. */
bool notices_recall(const struct notices *notices, const char *kind, const char *text);
void notices_remember(struct notices *notices, const char *kind, const char *text);

/* Whether to mention something now: true once for each fact, and never under --quiet. */
bool notices_is_news(struct notices *notices, const char *kind, const char *text);

/* Prints the waiting lines on standard error. */
void notices_print(struct notices *notices);
MUST_USE bool notices_save(struct notices *notices, struct error *err);
void notices_free(struct notices *notices);
