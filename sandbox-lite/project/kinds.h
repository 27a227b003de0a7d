/* kinds.h - tells from a name what a project's file means to the host. Does no I/O. */
#pragma once

#include "base/buffer.h"

/* The values are stored. */
enum kind {
    KIND_PLAIN = '-',
    KIND_ENV = 'e',        /* likely to hold secrets */
    KIND_STARTUP = 's',    /* an editor, shell, agent or hook manager runs it unasked */
    KIND_CI = 'c',         /* runs once it is pushed */
    KIND_PACKAGE = 'p',    /* a package.json */
    KIND_REPOSITORY = 'g', /* a .git, or a bare repository's HEAD */
    KIND_CLOSED = 'x',     /* a folder that its owner has closed, and can open again */
    KIND_TAG = 't',        /* marks its folder as generated */
    KIND_GENERATED = 'b',  /* a folder that is generated, going by its name */
    KIND_IGNORED = 'i',    /* a folder that is never searched */
};

/* `folder` is the last part of the path that holds `name`. `type` is a DT_ value. */
enum kind kind_of(const char *folder, const char *name, unsigned char type);

/* Adds all that kind_of() goes by, so that what another version has stored is not trusted. */
void kinds_describe(struct buffer *out);
