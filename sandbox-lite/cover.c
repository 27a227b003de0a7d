#include "sandbox-lite/cover.h"

#include <limits.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"

enum { LINKS_MAX = 40 }; /* as in the kernel */

/* Where a bind shows the host's `path`, or NULL. */
static char *shown_at(const struct step *step, const char *path)
{
    if (step->kind != STEP_BIND || !path_is_within(path, step->source))
        return NULL;
    const char *below = path + (strcmp(step->source, "/") == 0 ? 0 : strlen(step->source));
    return must_format("%s%s", strcmp(step->target, "/") == 0 ? "" : step->target, below);
}

/* Adds `cover` at each place where `path`, which is free of links, can be seen. */
static void add_where_shown(struct plan *plan, const char *path, struct step cover)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        AUTO(drop_memory) char *target = shown_at(&plan->steps[i], path);
        bool is_writable = plan->steps[i].flags & STEP_WRITABLE;
        if (target == NULL || (cover.kind == STEP_PIN && !is_writable))
            continue;
        if ((cover.flags & STEP_WRITABLE) && strcmp(target, plan->steps[i].target) == 0)
            continue; /* a mount point cannot be moved as it is */
        const struct step *earlier = plan_find(plan, cover.kind, target);
        if (earlier != NULL && (!(earlier->flags & STEP_WRITABLE) || (cover.flags & STEP_WRITABLE)))
            continue;
        /* What is missing from a read-only folder cannot be planted there either. */
        unsigned flags = cover.flags | (is_writable ? 0 : STEP_OPTIONAL);
        plan_add(plan, (struct step){ cover.kind, target, .flags = flags });
    }
}

static void pin_on_the_way(struct plan *plan, const char *path)
{
    add_where_shown(plan, path, (struct step){ STEP_PIN, .flags = STEP_WRITABLE });
}

/* Walks `path` as the kernel would, and pins all that it passes. Returns where it ends. */
static char *walk(struct plan *plan, const char *path, unsigned links_left) // NOLINT(*recursion)
{
    AUTO(drop_memory) char *reached = must_copy("");
    for (struct slice rest = slice_of(path); rest.len > 0;) {
        struct slice name = slice_split(&rest, '/');
        if (name.len == 0 || slice_equal(name, SLICE(".")))
            continue;
        pin_on_the_way(plan, reached);
        if (slice_equal(name, SLICE(".."))) {
            if (reached[0] != '\0')
                *strrchr(reached, '/') = '\0';
            continue;
        }
        AUTO(drop_memory) char *folder = TAKE(reached);
        reached = must_format("%s/%.*s", folder, SLICE_ARGS(name));
        char link[PATH_MAX] = "";
        if (links_left > 0 && readlink(reached, link, sizeof link - 1) > 0) {
            pin_on_the_way(plan, reached);
            AUTO(drop_memory)
            char *next =
                must_format("%s/%s/%.*s", link[0] == '/' ? "" : folder, link, SLICE_ARGS(rest));
            return walk(plan, next, links_left - 1);
        }
    }
    return TAKE(reached);
}

void cover_hide(struct plan *plan, const char *path)
{
    AUTO(drop_memory) char *real = walk(plan, path, LINKS_MAX);
    add_where_shown(plan, real, (struct step){ STEP_HIDE });
}

void cover_read_only(struct plan *plan, const char *path)
{
    AUTO(drop_memory) char *real = walk(plan, path, LINKS_MAX);
    add_where_shown(plan, real, (struct step){ STEP_PIN });
}
