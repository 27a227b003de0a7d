/* stand_ins.h - the made-up addresses that the DNS stub gives a sandbox, one for each name.
 * A captured connection's address tells which name it meant. Safe from any thread. */
#pragma once

#include "rules/host.h"

struct stand_ins;

struct stand_ins *stand_ins_new(void);
void stand_ins_free(struct stand_ins *stand_ins);

/* Past STAND_INS_MAX names, the oldest loses its address. Fails only without memory. */
MUST_USE bool stand_ins_assign(struct stand_ins *stand_ins, const struct host *name,
                               struct address *out);

bool stand_ins_could_give(const struct address *address);

/* Where a redirected socket was going: a stand-in's name, or else the address itself. */
MUST_USE bool stand_ins_find_destination(struct stand_ins *stand_ins, int fd,
                                         struct destination *out);
