#include "sandbox-lite/plan.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"

void plan_add(struct plan *plan, struct step step)
{
    step.target = must_copy(step.target);
    step.source = step.source != NULL ? must_copy(step.source) : NULL;
    step.data.ptr =
        step.data.len > 0 ? memcpy(must_alloc(step.data.len), step.data.ptr, step.data.len) : NULL;
    size_t *number = must_alloc(sizeof *number);
    *number = plan->step_count;
    *APPEND(plan->steps, plan->step_count) = step;

    struct plan_index *index = &plan->index;
    if (step.kind == STEP_BIND || step.kind == STEP_TMPFS) {
        *APPEND(index->mounts, index->mount_count) = *number;
        table_free(&index->passed, free);
    }
    free(table_find(&index->latest[step.kind], slice_of(step.target)));
    must_succeed(table_put(&index->latest[step.kind], slice_of(step.target), number));
}

void plan_add_dev(struct plan *plan, const char *target)
{
    /* The nodes are the host's own. A read-only mount lets data through, but not root's chmod. */
    static const struct step contents[] = {
        { STEP_BIND, "null", "/dev/null", STEP_DEVICES },
        { STEP_BIND, "zero", "/dev/zero", STEP_DEVICES },
        { STEP_BIND, "full", "/dev/full", STEP_DEVICES },
        { STEP_BIND, "random", "/dev/random", STEP_DEVICES },
        { STEP_BIND, "urandom", "/dev/urandom", STEP_DEVICES },
        { STEP_BIND, "tty", "/dev/tty", STEP_DEVICES },
        { STEP_DEVPTS, "pts" },
        { STEP_SYMLINK, "ptmx", "pts/ptmx" },
        { STEP_SYMLINK, "fd", "/proc/self/fd" },
        { STEP_SYMLINK, "stdin", "/proc/self/fd/0" },
        { STEP_SYMLINK, "stdout", "/proc/self/fd/1" },
        { STEP_SYMLINK, "stderr", "/proc/self/fd/2" },
        { STEP_FOLDER, "shm", .mode = 01777 },
    };
    plan_add(plan, (struct step){ STEP_TMPFS, target, .mode = 0755 });
    for (size_t i = 0; i < COUNT(contents); i++) {
        AUTO(drop_memory) char *path = must_format("%s/%s", target, contents[i].target);
        struct step step = contents[i];
        step.target = path;
        plan_add(plan, step);
    }
}

const struct step *plan_find(const struct plan *plan, enum step_kind kind, const char *target)
{
    const size_t *number = table_find(&plan->index.latest[kind], slice_of(target));
    return number != NULL ? &plan->steps[*number] : NULL;
}

static const char *step_name(const struct step *step)
{
    static const char *const names[] = {
        [STEP_BIND] = "read",     [STEP_TMPFS] = "tmpfs",
        [STEP_PROC] = "proc",     [STEP_DEVPTS] = "devpts",
        [STEP_FOLDER] = "folder", [STEP_SYMLINK] = "symlink",
        [STEP_FILE] = "file",     [STEP_LINK_OVER] = "link-over",
        [STEP_HIDE] = "hide",     [STEP_HIDE_PRIVATE] = "hide-private",
        [STEP_PIN] = "protect",   [STEP_REMOUNT_RO] = "remount-ro",
        [STEP_COPY] = "copy",     [STEP_MERGE] = "add-to",
    };
    if (step->flags & STEP_DEVICES)
        return "device";
    if (step->flags & STEP_SOCKET)
        return "socket";
    if (step->kind == STEP_BIND && (step->flags & STEP_WRITABLE))
        return "write";
    if (step->kind == STEP_PIN && (step->flags & STEP_WRITABLE))
        return "pin";
    return names[step->kind];
}

static void describe_settings(const struct plan *plan, struct buffer *out)
{
    const struct limits *limits = &plan->limits;
    for (size_t i = 0; i < plan->host_ports.count; i++)
        buffer_format(out, "%-12s %u\n", "host-port", plan->host_ports.items[i]);
    if (plan->allows_nesting)
        buffer_format(out, "%-12s user namespaces allowed, Landlock off\n", "nested");
    if (limits->memory != 0)
        buffer_format(out, "%-12s %" PRIu64 " bytes\n", "memory", limits->memory);
    if (limits->pids != 0)
        buffer_format(out, "%-12s %" PRIu64 "\n", "pids", limits->pids);
    if (limits->timeout_ms != 0)
        buffer_format(out, "%-12s %.15g s\n", "timeout", (double)limits->timeout_ms / 1000);
}

void plan_describe(const struct plan *plan, struct buffer *out)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        buffer_format(out, "%-12s ", step_name(step));
        text_add_printable(out, slice_of(step->target));
        bool is_late = step->kind == STEP_MERGE || (step->flags & STEP_LATE);
        if (step->source != NULL && !is_late && strcmp(step->source, step->target) != 0) {
            buffer_add_text(out, step->kind != STEP_BIND ? " -> " : " from ");
            text_add_printable(out, slice_of(step->source));
        }
        buffer_add_text(out, step->flags & STEP_OPTIONAL ? " (optional)\n" : "\n");
    }
    for (size_t i = 0; i < plan->forbidden.count; i++) {
        buffer_format(out, "%-12s ", "keep-absent");
        text_add_printable(out, slice_of(plan->forbidden.items[i]));
        buffer_add_text(out, "\n");
    }
    describe_settings(plan, out);
    buffer_format(out, "%-12s ", "start-in");
    text_add_printable(out, slice_of(plan->cwd));
    buffer_add_text(out, "\n");
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->step_count; i++) {
        free((void *)plan->steps[i].target);
        free((void *)plan->steps[i].source);
        free((void *)plan->steps[i].data.ptr);
    }
    free(plan->steps);
    for (size_t i = 0; i < COUNT(plan->index.latest); i++)
        table_free(&plan->index.latest[i], free);
    free(plan->index.mounts);
    table_free(&plan->index.passed, free);
    strings_free(&plan->forbidden);
    strings_free(&plan->variables);
    free(plan->late_path);
    free(plan->cwd);
    free(plan->host_ports.items);
    free(plan->guise.hostname);
    buffer_free(&plan->guise.seccomp);
    *plan = (struct plan){ 0 };
}
