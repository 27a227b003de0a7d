#include "sandbox-lite/watch.h"

#include "base/memory.h"

struct watch *watch_start(UNUSED struct sandbox *sandbox, UNUSED const struct plan *plan,
                          UNUSED struct error *err)
{
    return must_alloc(1);
}
bool watch_finish(struct watch *watch, UNUSED struct notices *notices, UNUSED struct error *err)
{
    free(watch);
    return true;
}
