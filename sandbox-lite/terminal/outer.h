/* outer.h - the user's terminal. Only the launcher ever holds it. */
#pragma once

#include <stdbool.h>
#include <termios.h>

struct outer {
    int fd;         /* -1 when there is none, or no longer */
    unsigned stdio; /* bit n is set if descriptor n is this terminal */
    bool is_taken;  /* its settings are `raw`, and `saved` must be put back */
    struct termios saved, raw;
};

/* The controlling terminal or, failing that, one that a standard descriptor is open on. */
struct outer outer_find(void);

/* Whether this process's job may read it and change it. */
bool outer_is_ours(const struct outer *outer);
bool outer_is_closed(const struct outer *outer);

/* Makes it pass each key on at once and untouched, for a terminal with the settings `inner`.
 * Call it again when those change. */
void outer_take(struct outer *outer, const struct termios *inner);
void outer_release(struct outer *outer);

/* Releases it first. */
void outer_close(struct outer *outer);

bool settings_equal(const struct termios *a, const struct termios *b);

/* Whether output's "\n" becomes "\r\n". */
static inline bool settings_add_returns(const struct termios *settings)
{
    return (settings->c_oflag & (OPOST | ONLCR)) == (OPOST | ONLCR);
}
