#include "tests/unit/unit.h"

#include <stdio.h>

#include "base/memory.h"
#include "sandbox-lite/git/keys.h"
#include "sandbox-lite/git/tracking.h"

/* Each list is what `git config --list` prints, with | for its newlines. NULL: git refuses it. */
static const struct {
    const char *text, *list;
} texts[] = {
    { "", "" },
    { "[Core]\n\tBare = false\n", "core.bare=false|" },
    { "\xef\xbb\xbf[a]\r\nb = c\r\nd\r\n", "a.b=c|a.d|" },
    { "[a] b = c ; d\n[e][f]g=", "a.b=c|f.g=|" },
    { "[a \"B\\\"\\\\\\x.y\"]\nc=1", "a.B\"\\x.y.c=1|" },
    { "[a.B]\nc=1\n[d.E \"F\"]\ng=2", "a.b.c=1|d.e.F.g=2|" },
    { "[a]\nb = \" c # d \" e  f  # g", "a.b= c # d  e  f|" },
    { "[a]\nb = c\\\n d\\t\\\"\\\\", "a.b=c d\t\"\\|" },
    { "[a]\nb = c\\\r\n[d]\n", "a.b=c[d]|" },
    { "[a]\n# b = \\\nc = \"\"  d\n", "a.c=d|" },
    { "[a]\nb = c \"\"\n", "a.b=c |" },
    { "[a \"\"]\nb=c\\", "a..b=c|" },
    { "[a", NULL },
    { "[]", NULL },
    { "[a b]", NULL },
    { "[a \"b\" ]", NULL },
    { "[a \"b\nc\"]", NULL },
    { "[a]\n1b=c", NULL },
    { "[a]\nb # c", NULL },
    { "[a]\nb=\"c\n", NULL },
    { "[a]\nb=\\x", NULL },
};

static bool list(struct slice text, struct buffer *out)
{
    AUTO(config_free) struct config config = { 0 };
    bool is_sound = config_parse(text, &config);
    for (const struct config_entry *e = config.entries; e < config.entries + config.count; e++)
        if (!config_is_header(e))
            buffer_format(out, "%s%s%s|", e->key, e->value ? "=" : "", e->value ? e->value : "");
    return is_sound;
}

/* Returns whether git accepts the text. */
static bool list_by_git(struct slice text, struct buffer *out)
{
    must_succeed(setenv("TEXT", (const char *)text.ptr, 1) == 0);
    // NOLINTNEXTLINE(cert-env33-c)
    FILE *git = popen("cd /; printf %s \"$TEXT\" | git config -f - --list 2>/dev/null", "r");
    assert_non_null(git);
    for (int c; (c = getc(git)) != EOF;)
        buffer_add_byte(out, c == '\n' ? '|' : (uint8_t)c);
    return pclose(git) == 0;
}

TEST(reads_what_git_reads)
{
    for (size_t i = 0; i < COUNT(texts); i++) {
        AUTO(buffer_free) struct buffer ours = { 0 }, gits = { 0 };
        bool is_sound = texts[i].list != NULL;
        if (list(slice_of(texts[i].text), &ours) != is_sound ||
            list_by_git(slice_of(texts[i].text), &gits) != is_sound)
            fail_msg("%s", texts[i].text);
        if (is_sound) {
            assert_string_equal(buffer_text(&ours), texts[i].list);
            assert_string_equal(buffer_text(&gits), texts[i].list);
        }
    }
}

TEST(writes_what_git_reads_back)
{
    for (size_t i = 0; i < COUNT(texts) && texts[i].list != NULL; i++) {
        AUTO(config_free) struct config config = { 0 };
        AUTO(buffer_free) struct buffer copy = { 0 }, gits = { 0 };
        assert_true(config_parse(slice_of(texts[i].text), &config));
        assert_false(keys_add_scrubbed(&config, &copy));
        assert_true(list_by_git(slice_of(buffer_text(&copy)), &gits));
        assert_string_equal(buffer_text(&gits), texts[i].list);
    }
}

/* Git would cut the key short there, and read core.pager. */
TEST(refuses_a_nul)
{
    AUTO(buffer_free) struct buffer out = { 0 };
    assert_false(list(SLICE("[core \"pager\0\"]\nx = y"), &out));
    assert_false(list(SLICE("[a]\nb = c\0d"), &out));
}

TEST(knows_which_settings_are_harmless)
{
    static const struct {
        const char *text;
        bool is_harmless;
    } cases[] = {
        { "[remote \"a\"]url=https://a.test/b", true },
        { "[remote \"a\"]url=git@a.test:b", true },
        { "[remote \"a\"]url=a.test:b\n[branch \"b\"]remote=a", true },
        { "[remote \"a\"]url=./a:b", false },
        { "[remote \"a\"]url=ext::sh", false },
        { "[remote \"a\"]url=file:///a", false },
        { "[remote \"a\"]url=-oProxyCommand=a:b", false },
        { "[remote \"a\"]url", false },
        { "[remote \"a\"]uploadpack=b", false },
        { "[branch \"b\"]remote=a", false },
        { "[submodule \"a\"]update=!b", false },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(config_free) struct config config = { 0 };
        assert_true(config_parse(slice_of(cases[i].text), &config));
        if (keys_is_harmless(&config, &config.entries[config.count - 1]) != cases[i].is_harmless)
            fail_msg("%s", cases[i].text);
    }
}

#define X "[branch \"x\"]\n"
#define TO_A "\tremote = .\n\tmerge = refs/a\n"
#define TO_B "\tremote = .\n\tmerge = refs/b\n"

static const struct {
    const char *name, *before, *after, *host, *merged;
    size_t refused;
} merges[] = {
    { "added", "", X TO_A, "[a]b=c # d", "[a]b=c # d\n" X TO_A },
    { "added to its section", "", X TO_A, X "rebase\n[a]", X "rebase\n" TO_A "[a]" },
    { "changed", X TO_A, X TO_B, X TO_A "# c\nrebase\n", X TO_B "# c\nrebase\n" },
    { "on one line", X TO_A, X TO_B, "[branch.x] remote=.\nmerge=refs/a", "[branch.x] \n" TO_B },
    { "deleted", X TO_A, "", "[a]\n" X TO_A "[b]\n", "[a]\n[b]\n" },
    { "deleted, but for the rest", X TO_A, "", X TO_A "rebase\n", X "rebase\n" },
    { "changed by both", X TO_A, "", X TO_B, X TO_B, 1 },
    { "changed alike", X TO_A, X TO_B, X TO_B, X TO_B },
    { "only by the host", X TO_A, X TO_A, "", "" },
    { "no value", "", X "remote\n", "", "", 1 },
    { "an option as a name", "", "[branch \"-x\"]\n" TO_A, "", "", 1 },
    { "the host's is malformed", "", X TO_A, "[", NULL },
    { "the host's would swallow it", "", X TO_A, "[a]b=c\\", NULL },
};

TEST(merges_only_tracking)
{
    for (size_t i = 0; i < COUNT(merges); i++) {
        AUTO(config_free) struct config before = { 0 }, after = { 0 };
        AUTO(buffer_free) struct buffer out = { 0 };
        AUTO(strings_free) struct strings refused = { 0 };
        assert_true(config_parse(slice_of(merges[i].before), &before));
        assert_true(config_parse(slice_of(merges[i].after), &after));
        bool is_merged = tracking_merge(&before, &after, slice_of(merges[i].host), &out, &refused);
        if (is_merged != (merges[i].merged != NULL) || refused.count != merges[i].refused ||
            (is_merged && strcmp(buffer_text(&out), merges[i].merged) != 0))
            fail_msg("%s: %s", merges[i].name, buffer_text(&out));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_git_reads), cmocka_unit_test(writes_what_git_reads_back),
        cmocka_unit_test(refuses_a_nul),        cmocka_unit_test(knows_which_settings_are_harmless),
        cmocka_unit_test(merges_only_tracking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
