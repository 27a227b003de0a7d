#include "sandbox-lite/project/roll.h"

#include "base/files.h"
#include "base/text.h"

enum { NAMES_SHOWN = 8, BYTES_SHOWN = 120 };

const char *roll_relative(const char *path, const char *project)
{
    if (!path_is_within(path, project))
        return path;
    return strcmp(path, project) == 0 ? "." : path + strlen(project) + 1;
}

bool roll_add(struct buffer *out, const struct strings *names)
{
    bool is_complete = names->count <= NAMES_SHOWN;
    for (size_t i = 0; i < names->count && i < NAMES_SHOWN; i++) {
        struct slice name = slice_of(names->items[i]);
        buffer_add_text(out, i > 0 ? ", " : "");
        if (name.len > BYTES_SHOWN) {
            buffer_add_text(out, "...");
            name = slice_skip(name, name.len - BYTES_SHOWN);
            is_complete = false;
        }
        text_add_shell_word(out, name);
    }
    if (names->count > NAMES_SHOWN)
        buffer_format(out, " and %zu more", names->count - NAMES_SHOWN);
    return is_complete;
}
