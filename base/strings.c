#include "base/strings.h"

#include "base/memory.h"

void strings_add(struct strings *list, const char *text)
{
    strings_take(list, must_copy(text));
}

void strings_take(struct strings *list, char *text)
{
    if (list->items == NULL)
        list->items = must_grow(NULL, 0, sizeof(char *));
    list->items[list->count++] = text;
    list->items = must_grow(list->items, list->count, sizeof(char *));
}

bool strings_has(const struct strings *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){ 0 };
}
