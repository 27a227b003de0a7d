/* Both ends are the same program, so a step travels as its struct, with its bytes behind it. */
#include "sandbox-lite/plan_file.h"

#include "base/cursor.h"
#include "base/files.h"
#include "base/memory.h"
#include "sandbox-lite/string_file.h"

static void add_string(struct buffer *out, const char *text)
{
    buffer_add_text(out, text);
    buffer_add_byte(out, '\0');
}

int plan_file_new(const struct plan *plan)
{
    AUTO(buffer_free) struct buffer all = { 0 };
    add_string(&all, plan->cwd);
    for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        buffer_add(&all, (struct slice){ (const uint8_t *)step, sizeof *step });
        add_string(&all, step->target);
        add_string(&all, step->source);
        buffer_add(&all, step->data);
    }
    return unnamed_file_new(&all);
}

static const char *take_string(struct cursor *c)
{
    return (const char *)cursor_take(c, slice_find(c->rest, '\0') + 1).ptr;
}

bool plan_file_read(int fd, struct plan *plan)
{
    AUTO(buffer_free) struct buffer all = { 0 };
    if (!fd_read_all(fd, BUFFER_MAX, &all))
        return false;
    struct cursor c = { .rest = buffer_bytes(&all) };
    plan->steps = NULL;
    plan->step_count = 0;
    plan->index = (struct plan_index){ 0 };
    plan->cwd = must_copy(take_string(&c));
    for (struct step step; c.rest.len > sizeof step; plan_add(plan, step)) {
        memcpy(&step, c.rest.ptr, sizeof step);
        c.rest = slice_skip(c.rest, sizeof step);
        step.target = take_string(&c);
        const char *source = take_string(&c);
        step.source = step.source != NULL ? source : NULL;
        step.data = cursor_take(&c, step.data.len);
        CHECK(!c.starved);
    }
    return true;
}
