#include "sandbox-lite/git/index.h"

#include "base/cursor.h"
#include "base/memory.h"

enum {
    BYTES_BEFORE_MODE = 24, /* ctime, mtime, dev and ino */
    BYTES_AFTER_MODE = 12,  /* uid, gid and size */
    MODE_KIND = 0170000,
    MODE_GITLINK = 0160000,
    FLAG_EXTENDED = 0x4000,
    FLAG_NAME_LENGTH = 0xfff, /* all ones stands for that or more */
    EXTENDED_INTENT_TO_ADD = 0x2000,
};

struct slice git_index_name(const struct git_index *index, size_t position)
{
    const struct git_index_entry *entry = &index->entries[position];
    return slice_head(slice_skip(buffer_bytes(&index->names), entry->name_start),
                      entry->name_length);
}

/* The name is the first `kept` bytes of the previous one, then `tail`. */
static bool add_entry(struct git_index *index, struct git_index_entry entry, size_t kept,
                      struct slice tail)
{
    size_t start = buffer_length(&index->names);
    if (start + kept + tail.len > INDEX_MAX)
        return false;
    if (kept > 0) {
        must_have(buffer_reserve(&index->names, kept)); /* so that the source does not move */
        buffer_add(&index->names, slice_head(git_index_name(index, index->count - 1), kept));
    }
    buffer_add(&index->names, tail);
    entry.name_start = (uint32_t)start;
    entry.name_length = (uint32_t)(kept + tail.len);
    *APPEND(index->entries, index->count) = entry;
    return !index->names.failed;
}

/* The "offset encoding" of gitformat-pack(5). Four bytes count further than any name reaches. */
static size_t take_offset(struct cursor *c)
{
    size_t value = 0;
    for (int i = 0; i < 4; i++) {
        uint32_t byte = cursor_uint(c, 1);
        value = value << 7 | (byte & 0x7f);
        if (!(byte & 0x80))
            return value;
        value++;
    }
    return SIZE_MAX;
}

static bool read_entry(struct cursor *c, uint32_t version, size_t hash_size, struct git_index *out)
{
    size_t before = c->rest.len, kept = 0;
    cursor_take(c, BYTES_BEFORE_MODE);
    uint32_t mode = cursor_uint(c, 4);
    cursor_take(c, BYTES_AFTER_MODE + hash_size);
    uint32_t flags = cursor_uint(c, 2);
    uint32_t extended = flags & FLAG_EXTENDED ? cursor_uint(c, 2) : 0;
    if (version == 4) {
        size_t previous = out->count > 0 ? git_index_name(out, out->count - 1).len : 0;
        size_t dropped = take_offset(c);
        if (dropped > previous)
            return false;
        kept = previous - dropped;
    }
    struct slice tail = cursor_take(c, slice_find(c->rest, '\0'));
    cursor_take(c, version == 4 ? 1 : 8 - (before - c->rest.len) % 8);

    /* Git believes the stated length, so one that differs would make it see another name. */
    size_t length = kept + tail.len;
    if ((flags & FLAG_NAME_LENGTH) != (length < FLAG_NAME_LENGTH ? length : FLAG_NAME_LENGTH))
        return false;
    struct git_index_entry entry = { .is_gitlink = (mode & MODE_KIND) == MODE_GITLINK,
                                     .is_tracked = !(extended & EXTENDED_INTENT_TO_ADD) };
    return !c->starved && add_entry(out, entry, kept, tail);
}

static bool is_all_zero(struct slice bytes)
{
    static const uint8_t zeros[SHA256_SIZE];
    return slice_starts_with((struct slice){ zeros, sizeof zeros }, bytes);
}

bool git_index_parse(struct slice bytes, size_t hash_size, struct git_index *out)
{
    struct cursor c = { bytes };
    bool is_index = slice_equal(cursor_take(&c, 4), SLICE("DIRC"));
    uint32_t version = cursor_uint(&c, 4);
    if (!is_index || version < 2 || version > 4)
        return false;
    for (uint32_t left = cursor_uint(&c, 4); left > 0; left--)
        if (!read_entry(&c, version, hash_size, out))
            return false;
    while (!c.starved && c.rest.len > hash_size) {
        bool is_link = slice_equal(cursor_take(&c, 4), SLICE("link"));
        struct slice data = cursor_counted(&c, 4);
        if (is_link && !is_all_zero(slice_head(data, hash_size))) {
            out->shared_hash = slice_head(data, hash_size);
            out->bitmaps = slice_skip(data, hash_size);
        }
    }
    return !c.starved && c.rest.len == hash_size;
}

static uint64_t take_word(struct cursor *c)
{
    uint64_t high = cursor_uint(c, 4);
    return high << 32 | cursor_uint(c, 4);
}

static bool spread_word(uint64_t word, size_t *position, bool *bits, size_t count)
{
    for (int i = 0; i < 64; i++, ++*position, word >>= 1) {
        if ((word & 1) && *position >= count)
            return false;
        if (word & 1)
            bits[*position] = true;
    }
    return true;
}

/* EWAH: each marker word gives a run of equal words, and how many literal words follow it. */
static bool read_bitmap(struct cursor *c, bool *bits, size_t count)
{
    cursor_take(c, 4);
    struct cursor words = { cursor_take(c, (size_t)cursor_uint(c, 4) * 8) };
    cursor_take(c, 4);
    for (size_t position = 0; words.rest.len > 0 && !words.starved;) {
        uint64_t marker = take_word(&words);
        for (uint32_t run = (uint32_t)(marker >> 1); run > 0; run--)
            if (position > count || !spread_word(-(marker & 1), &position, bits, count))
                return false;
        for (uint64_t literals = marker >> 33; literals > 0 && !words.starved; literals--)
            if (!spread_word(take_word(&words), &position, bits, count))
                return false;
    }
    return !c->starved && !words.starved;
}

bool git_index_merge(struct git_index *shared, const struct git_index *split)
{
    size_t count = shared->count, used = 0;
    AUTO(drop_memory) bool *deleted = must_alloc(count + 1);
    AUTO(drop_memory) bool *replaced = must_alloc(count + 1);
    struct cursor c = { split->bitmaps };
    if (c.rest.len > 0 && !(read_bitmap(&c, deleted, count) && read_bitmap(&c, replaced, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct git_index_entry *entry = &shared->entries[i];
        if (replaced[i] && used == split->count)
            return false;
        if (replaced[i]) {
            entry->is_gitlink = split->entries[used].is_gitlink;
            entry->is_tracked = split->entries[used++].is_tracked;
        }
        if (deleted[i])
            entry->is_gitlink = entry->is_tracked = false;
    }
    for (; used < split->count; used++)
        if (!add_entry(shared, split->entries[used], 0, git_index_name(split, used)))
            return false;
    return true;
}

void git_index_free(struct git_index *index)
{
    free(index->entries);
    buffer_free(&index->names);
    *index = (struct git_index){ 0 };
}
