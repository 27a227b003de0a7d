/* strings.h - a list that owns its C strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. Once it has an item, `items` ends with NULL, as execve() wants. */
struct strings {
    char **items;
    size_t count;
};

/* _add copies the text; _take owns it from then on. */
void strings_add(struct strings *list, const char *text);
void strings_take(struct strings *list, char *text);
bool strings_has(const struct strings *list, const char *text);
void strings_free(struct strings *list);
