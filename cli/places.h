/* places.h - where the user's things are. Finding them creates nothing. */
#pragma once

#include "base/error.h"

/* All are absolute. */
struct places {
    char *home;    /* the real one: $HOME */
    char *config;  /* policy files */
    char *state;   /* the audit log, the stored CA, what a running `serve` says of itself */
    char *cwd;     /* free of links */
    char *project; /* the enclosing git work tree, else `cwd` */
};

MUST_USE bool places_find(struct places *out, struct error *err);
void places_free(struct places *places);

/* Makes the state folder if it is missing, and fails if others could reach into it. */
MUST_USE bool places_make_state(const struct places *places, struct error *err);

/* The caller frees it. */
char *places_audit_log(const struct places *places);

/* A file name for what is kept about the project at this absolute path. The caller frees it. */
char *places_name_for(const char *project);
