#include "base/quantity.h"

/* A table of these ends with a zeroed one. */
struct unit {
    const char *spellings; /* with a space between each two */
    uint64_t factor;
};

static struct slice take_while_in(struct slice *text, struct slice wanted, bool inside)
{
    size_t length = 0;
    while (length < text->len && slice_has(wanted, text->ptr[length]) == inside)
        length++;
    struct slice taken = slice_head(*text, length);
    *text = slice_skip(*text, length);
    return taken;
}

static uint64_t factor_of(struct slice name, const struct unit *units)
{
    for (; units->spellings != NULL; units++)
        for (struct slice rest = slice_of(units->spellings); rest.len > 0;)
            if (slice_equal_folded(slice_split(&rest, ' '), name))
                return units->factor;
    return 0;
}

/* Takes one number and its unit. `bare` is the factor where the unit may be left out, or 0. */
static bool take_term(struct slice *text, const struct unit *units, uint64_t bare, uint64_t *out)
{
    enum { DECIMALS_MAX = 6 };
    const struct slice numeric = SLICE("0123456789.");
    struct slice decimals = take_while_in(text, numeric, true);
    struct slice digits = slice_split(&decimals, '.');
    struct slice name = slice_trim(take_while_in(text, numeric, false));
    uint64_t factor = name.len > 0 ? factor_of(name, units) : bare, whole, part = 0;
    if (factor == 0 || !slice_to_number(digits, INT64_MAX / 2 / factor, &whole) ||
        decimals.len > DECIMALS_MAX ||
        (decimals.len > 0 && !slice_to_number(decimals, UINT64_MAX, &part)))
        return false;
    part *= factor;
    for (size_t i = 0; i < decimals.len; i++)
        part /= 10;
    *out = whole * factor + part;
    return true;
}

bool quantity_parse_size(struct slice text, uint64_t *bytes)
{
    static const struct unit units[] = {
        { "b", 1 },
        { "k kb ki kib", 1ULL << 10 },
        { "m mb mi mib", 1ULL << 20 },
        { "g gb gi gib", 1ULL << 30 },
        { "t tb ti tib", 1ULL << 40 },
        { 0 },
    };
    text = slice_trim(text);
    return take_term(&text, units, 1, bytes) && text.len == 0;
}

bool quantity_parse_duration(struct slice text, uint64_t *ms)
{
    enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    static const struct unit units[] = {
        { "ms", 1 },
        { "s sec secs second seconds", SECOND },
        { "m min mins minute minutes", MINUTE },
        { "h hr hour hours", HOUR },
        { "d day days", DAY },
        { "w week weeks", 7ULL * DAY },
        { 0 },
    };
    text = slice_trim(text);
    if (!take_term(&text, units, SECOND, ms))
        return false;
    for (uint64_t more; text.len > 0; *ms += more)
        if (*ms > INT64_MAX / 2 || !take_term(&text, units, 0, &more))
            return false;
    return true;
}
