/* quantity.h - sizes and durations as people write them. */
#pragma once

#include "base/slice.h"

/* "4096", "512M", "1.5 GiB", "2gb". Every unit is a power of 1024. */
MUST_USE bool quantity_parse_size(struct slice text, uint64_t *bytes);

/* "30" for seconds, "500ms", "1.5h", "1h30m", "2 min", "7d". */
MUST_USE bool quantity_parse_duration(struct slice text, uint64_t *ms);
