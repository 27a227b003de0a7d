#include "rules/path.h"

enum { READINGS_MAX = 256, READINGS_SPACE = 128 * 1024 };

/* Takes the first segment from a path that starts with "/"; what remains starts so, or is empty. */
static struct slice take_segment(struct slice *path)
{
    struct slice rest = slice_skip(*path, 1);
    struct slice segment = slice_head(rest, slice_find(rest, '/'));
    *path = slice_skip(rest, segment.len);
    return segment;
}

static bool is_any_depth(struct slice segment)
{
    return slice_equal(segment, SLICE(WILDCARD WILDCARD));
}

/* The same method as glob_matches(), with segments for characters. */
bool path_matches(struct slice pattern, struct slice path, enum letter_case letter_case)
{
    if (!slice_starts_with(path, SLICE("/")))
        return false;
    struct slice retry_pattern = { 0 }, retry_path = { 0 };
    while (path.len > 0) {
        bool has_more = pattern.len > 0;
        struct slice wanted = take_segment(&pattern);
        if (is_any_depth(wanted)) {
            if (pattern.len == 0)
                return true;
            retry_pattern = pattern;
            retry_path = path;
        } else if (!has_more || !glob_matches(wanted, take_segment(&path), letter_case)) {
            if (retry_pattern.len == 0)
                return false;
            take_segment(&retry_path);
            pattern = retry_pattern;
            path = retry_path;
        }
    }
    while (pattern.len > 0)
        if (!is_any_depth(take_segment(&pattern)))
            return false;
    return true;
}

/* Each rewrite below is one thing that some server does. It returns the length that it wrote,
 * which is never more than the path's own. */

/* Control characters and "#" stay escaped: cut_short() covers what a server does with them. */
static size_t decode(struct slice path, uint8_t *out, int only, int except)
{
    size_t length = 0;
    for (size_t i = 0; i < path.len; i++) {
        int byte = escape_at(path, i);
        bool decodes = byte >= ' ' && byte != '#' && byte != except && (only == 0 || byte == only);
        out[length++] = decodes ? (uint8_t)byte : path.ptr[i];
        i += decodes ? 2 : 0;
    }
    return length;
}

static size_t decode_all(struct slice path, uint8_t *out)
{
    return decode(path, out, 0, 0);
}

static size_t decode_all_but_slashes(struct slice path, uint8_t *out)
{
    return decode(path, out, 0, '/');
}

static size_t decode_dots(struct slice path, uint8_t *out)
{
    return decode(path, out, '.', 0);
}

static size_t cut_short(struct slice path, uint8_t *out)
{
    size_t length = 0;
    for (; length < path.len && path.ptr[length] != '#' && escape_at(path, length) != 0; length++)
        out[length] = path.ptr[length];
    return length;
}

static size_t turn_backslashes(struct slice path, uint8_t *out)
{
    for (size_t i = 0; i < path.len; i++)
        out[i] = path.ptr[i] == '\\' ? '/' : path.ptr[i];
    return path.len;
}

static size_t drop_parameters(struct slice path, uint8_t *out)
{
    size_t length = 0;
    bool dropping = false;
    for (size_t i = 0; i < path.len; i++) {
        dropping = path.ptr[i] == ';' || (dropping && path.ptr[i] != '/');
        if (!dropping)
            out[length++] = path.ptr[i];
    }
    return length;
}

static size_t merge_slashes(struct slice path, uint8_t *out)
{
    size_t length = 0;
    for (size_t i = 0; i < path.len; i++)
        if (i == 0 || path.ptr[i] != '/' || path.ptr[i - 1] != '/')
            out[length++] = path.ptr[i];
    return length;
}

static bool is_dots(struct slice segment)
{
    return slice_equal(segment, SLICE(".")) || slice_equal(segment, SLICE(".."));
}

/* RFC 3986 section 5.2.4. */
static size_t resolve_dots(struct slice path, uint8_t *out)
{
    size_t length = 0;
    while (path.len > 0) {
        struct slice whole = path, segment = take_segment(&path);
        if (!is_dots(segment)) {
            memcpy(out + length, whole.ptr, segment.len + 1);
            length += segment.len + 1;
            continue;
        }
        for (bool climbing = segment.len == 2; climbing && length > 0;)
            climbing = out[--length] != '/';
        if (path.len == 0)
            out[length++] = '/';
    }
    return length;
}

static size_t drop_trailing_slash(struct slice path, uint8_t *out)
{
    while (path.len > 1 && path.ptr[path.len - 1] == '/')
        path.len--;
    memcpy(out, path.ptr, path.len);
    return path.len;
}

enum oddity {
    ODD_ESCAPE = 1 << 0,
    ODD_FRAGMENT = 1 << 1,
    ODD_BACKSLASH = 1 << 2,
    ODD_PARAMETER = 1 << 3,
    ODD_DOUBLE_SLASH = 1 << 4,
    ODD_LEADING_DOT = 1 << 5,
    ODD_TRAILING_SLASH = 1 << 6,
};

static const struct {
    unsigned needs; /* without one of these oddities it changes nothing */
    size_t (*apply)(struct slice path, uint8_t *out);
} rewrites[] = {
    { ODD_ESCAPE, decode_all },
    { ODD_ESCAPE, decode_all_but_slashes },
    { ODD_ESCAPE, decode_dots },
    { ODD_ESCAPE | ODD_FRAGMENT, cut_short },
    { ODD_BACKSLASH, turn_backslashes },
    { ODD_PARAMETER, drop_parameters },
    { ODD_DOUBLE_SLASH, merge_slashes },
    { ODD_LEADING_DOT, resolve_dots },
    { ODD_TRAILING_SLASH, drop_trailing_slash },
};

static unsigned find_oddities(struct slice path)
{
    static const uint8_t anywhere[256] = {
        ['%'] = ODD_ESCAPE, ['#'] = ODD_FRAGMENT, ['\\'] = ODD_BACKSLASH, [';'] = ODD_PARAMETER
    };
    static const uint8_t after_slash[256] = { ['/'] = ODD_DOUBLE_SLASH, ['.'] = ODD_LEADING_DOT };
    unsigned found = path.len > 1 && path.ptr[path.len - 1] == '/' ? ODD_TRAILING_SLASH : 0;
    for (size_t i = 1; i < path.len; i++)
        found |= anywhere[path.ptr[i]] | (path.ptr[i - 1] == '/' ? after_slash[path.ptr[i]] : 0);
    return found;
}

static bool is_among(struct slice reading, const struct slice *readings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equal(reading, readings[i]))
            return true;
    return false;
}

/* A breadth-first search. It is kept out of line so that plain paths never pay for its frame. */
__attribute__((noinline)) static bool explore(struct slice path, reading_visitor *visit,
                                              void *context)
{
    uint8_t space[READINGS_SPACE];
    struct slice readings[READINGS_MAX];
    size_t count = 0, used = 0;
    readings[count++] = path;
    for (size_t next = 0; next < count; next++) {
        unsigned oddities = find_oddities(readings[next]);
        for (size_t i = 0; i < COUNT(rewrites); i++) {
            if ((rewrites[i].needs & oddities) == 0)
                continue;
            if (readings[next].len > sizeof space - used)
                return false;
            struct slice other = { space + used, rewrites[i].apply(readings[next], space + used) };
            if (is_among(other, readings, count))
                continue;
            if (count == READINGS_MAX || !visit(other, context))
                return false;
            readings[count++] = other;
            used += other.len;
        }
    }
    return true;
}

bool path_visit_other_readings(struct slice path, reading_visitor *visit, void *context)
{
    if (!slice_starts_with(path, SLICE("/")) || find_oddities(path) == 0)
        return true;
    return explore(path, visit, context);
}

static bool has_no_dots(struct slice path, UNUSED void *context)
{
    while (path.len > 0)
        if (is_dots(take_segment(&path)))
            return false;
    return true;
}

bool path_stays_in_place(struct slice path)
{
    return has_no_dots(path, NULL) && path_visit_other_readings(path, has_no_dots, NULL);
}
