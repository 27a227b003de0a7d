/* filter.h - the seccomp filter: system calls that could undo the sandbox, or that open much of
 * the kernel and that development does not need. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

MUST_USE bool filter_compile(bool allows_nesting, struct buffer *program, struct error *err);

/* Adds a compiled BPF program, as seccomp_export_bpf() writes one, for this process and all that it
 * starts. Call it after privileges_drop(). Sets errno. */
MUST_USE bool filter_load_program(struct slice program);
