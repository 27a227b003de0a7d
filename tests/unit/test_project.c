#include <dirent.h>

#include "sandbox-lite/project/kinds.h"
#include "sandbox-lite/project/scripts.h"
#include "tests/unit/unit.h"

static void tells_kinds_by_name(UNUSED void **state)
{
    static const struct {
        const char *folder, *name;
        unsigned char type;
        enum kind kind;
    } cases[] = {
        { "p", ".env", DT_REG, KIND_ENV },
        { "p", ".ENV.Local", DT_REG, KIND_ENV },
        { "p", "distributed.env", DT_REG, KIND_ENV },
        { "p", ".env", DT_DIR, KIND_PLAIN },
        { "p", "example.env", DT_REG, KIND_PLAIN },
        { "p", ".env.d.ts", DT_REG, KIND_PLAIN },
        { "p", ".envoy", DT_REG, KIND_PLAIN },
        { "p", ".envrc", DT_FIFO, KIND_STARTUP },
        { ".vscode", "tasks.json", DT_REG, KIND_STARTUP },
        { "p", "tasks.json", DT_REG, KIND_PLAIN },
        { "p", ".vscode", DT_DIR, KIND_PLAIN },
        { "p", ".vscode", DT_LNK, KIND_STARTUP },
        { "p", "Jenkinsfile", DT_REG, KIND_CI },
        { "p", "build", DT_DIR, KIND_GENERATED },
        { "p", "build", DT_REG, KIND_PLAIN },
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (kind_of(cases[i].folder, cases[i].name, cases[i].type) != cases[i].kind)
            fail_msg("%s/%s", cases[i].folder, cases[i].name);
}

#define BEFORE "{\"scripts\": {\"a\": \"x\", \"b\": \"\xc3\xa9/\"}}"

static bool compare(struct slice json, struct strings *names)
{
    AUTO(buffer_free) struct buffer before = { 0 }, after = { 0 };
    scripts_extract(SLICE(BEFORE), &before);
    scripts_extract(json, &after);
    return scripts_compare(buffer_bytes(&before), buffer_bytes(&after), names);
}

static void names_the_scripts_that_changed(UNUSED void **state)
{
    static const struct {
        const char *json, *names; /* NULL if it cannot be told */
    } cases[] = {
        { BEFORE, "" },
        { "\xef\xbb\xbf{\r\n\"scr\\u0069pts\":{\"b\":\"\\u00e9\\/\",\"a\":\"x\"},\"v\":1}", "" },
        { "{\"x\":[{\"scripts\":{\"c\":\"}\\\"\"}}],\"scripts\":{\"a\":\"y\"}}", "ab" },
        { "{\"scripts\":{\"a\":\"x\",\"b\":\"\xc3\xa9/\",\"a\":\"y\"}}", "a" },
        { "{\"scripts\":{\"a\":\"x\\u0000y\",\"b\":\"\xc3\xa9/\",\"c\":\"\"}}", "ac" },
        { "{\"scripts\":{\"a\":\"x\"},\"scripts\":{}}", NULL },
        { "{\"v\":1 /* \" */,\"scripts\":{}}", NULL },
        { "[]", NULL },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(strings_free) struct strings names = { 0 };
        AUTO(buffer_free) struct buffer joined = { 0 };
        assert_int_equal(compare(slice_of(cases[i].json), &names), cases[i].names != NULL);
        for (size_t n = 0; n < names.count; n++)
            buffer_add_text(&joined, names.items[n]);
        assert_string_equal(buffer_text(&joined), cases[i].names != NULL ? cases[i].names : "");
    }
}

static void understands_no_package_that_is_cut_short(UNUSED void **state)
{
    for (size_t length = 0; length < sizeof BEFORE - 1; length++)
        assert_false(compare(slice_head(SLICE(BEFORE), length), &(struct strings){ 0 }));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tells_kinds_by_name),
        cmocka_unit_test(names_the_scripts_that_changed),
        cmocka_unit_test(understands_no_package_that_is_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
