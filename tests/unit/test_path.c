#include "base/memory.h"
#include "base/strings.h"
#include "rules/path.h"
#include "tests/unit/unit.h"

#define STAR WILDCARD
#define DEEP WILDCARD WILDCARD

TEST(patterns_match_by_segment)
{
    static const struct {
        const char *pattern, *path;
        bool want;
    } cases[] = {
        { "/a", "/a", true },
        { "/a", "/ab", false },
        { "/a", "/a/", false },
        { "/a", "/A", false },
        { "/a/" STAR, "/a/b", true },
        { "/a/" STAR, "/a/b/c", false },
        { "/a/" STAR, "/a", false },
        { "/a/" DEEP, "/a", true },
        { "/a/" DEEP, "/a/", true },
        { "/a/" DEEP, "/a/b/c", true },
        { "/a/" DEEP, "/ab", false },
        { "/" DEEP "/z", "/z", true },
        { "/" DEEP "/z", "/z/y/z", true },
        { "/" DEEP "/z", "/z/y", false },
        { "/" STAR ".md", "/a.md.md", true },
        { "/" STAR ".md", "/a.mdx", false },
        { "/a%2Fb", "/a%2fb", true },
        { "/a%2Fb", "/a/b", false },
        { "/%2A", "/*", true },
        { "/%2A", "/x", false },
        { "/" DEEP, "*", false },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (path_matches(slice_of(cases[i].pattern), slice_of(cases[i].path), CASE_MATTERS) !=
            cases[i].want)
            fail_msg("case %zu: %s", i, cases[i].path);
}

static void repeat(char *out, const char *part, size_t times, const char *end)
{
    while (times-- > 0)
        out = stpcpy(out, part);
    stpcpy(out, end);
}

/* A matcher that backtracked fully would never finish these. */
TEST(many_wildcards_do_not_blow_up)
{
    static char pattern[1024], path[8192];
    pattern[0] = path[0] = '/';
    repeat(pattern + 1, STAR "a", 100, "b");
    repeat(path + 1, "a", 4000, "");
    assert_false(path_matches(slice_of(pattern), slice_of(path), CASE_MATTERS));
    repeat(pattern, "/" DEEP "/a", 100, "/b");
    repeat(path, "/a", 4000, "");
    assert_false(path_matches(slice_of(pattern), slice_of(path), CASE_MATTERS));
}

static bool collect(struct slice reading, void *list)
{
    strings_take(list, must_copy_slice(reading));
    return true;
}

TEST(a_path_has_exactly_these_other_readings)
{
    static const char *const cases[][6] = {
        { "/" },
        { "/a/.well-known/b.c/..." },
        { "/100%" },
        { "/a/", "/a" },
        { "/a/b/..", "/a/", "/a" },
        { "/../a", "/a" },
        { "/a//../b", "/a/../b", "/a/b", "/b" },
        { "/a\\b", "/a/b" },
        { "/a/..;x/b", "/a/../b", "/b" },
        { "/%2561", "/%61", "/a" },
        { "/a%00.json", "/a" },
        { "/x%2Fy/../b", "/x/y/../b", "/b", "/x/b" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(strings_free) struct strings found = { 0 };
        assert_true(path_visit_other_readings(slice_of(cases[i][0]), collect, &found));
        size_t count = 0;
        for (; cases[i][count + 1] != NULL; count++)
            if (!strings_has(&found, cases[i][count + 1]))
                fail_msg("%s lacks %s", cases[i][0], cases[i][count + 1]);
        assert_int_equal(found.count, count);
    }
}

TEST(the_search_gives_up_past_its_limits)
{
    static char path[1 << 18] = "/%";
    AUTO(strings_free) struct strings found = { 0 };
    repeat(path + 2, "25", 300, "");
    assert_false(path_visit_other_readings(slice_of(path), collect, &found));
    repeat(path, "/a", 100000, "/");
    assert_false(path_visit_other_readings(slice_of(path), collect, &found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_by_segment),
        cmocka_unit_test(many_wildcards_do_not_blow_up),
        cmocka_unit_test(a_path_has_exactly_these_other_readings),
        cmocka_unit_test(the_search_gives_up_past_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
