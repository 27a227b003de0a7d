#include "rules/policy_edit.h"
#include "tests/unit/unit.h"

TEST(a_rule_joins_any_layout_and_disturbs_nothing)
{
    static const char *const cases[][2] = {
        { "", "allow:\n  - \"new\"\n" },
        { "# mine", "# mine\nallow:\n  - \"new\"\n" },
        { "deny: [x]\r\n", "deny: [x]\r\nallow:\r\n  - \"new\"\r\n" },
        { "allow: # none\ndeny: x\n", "allow: # none\n  - \"new\"\ndeny: x\n" },
        { "allow:\n- a # why\n\n# next\ndeny: x",
          "allow:\n- a # why\n- \"new\"\n\n# next\ndeny: x" },
        { "Allow:\n    - match: a\n      inspect: true",
          "Allow:\n    - match: a\n      inspect: true\n    - \"new\"\n" },
        { "allow:\n  - >-\n    a\ndeny: x\n", "allow:\n  - >-\n    a\n  - \"new\"\ndeny: x\n" },
        { "\xef\xbb\xbf"
          "allow: [a] # why\n",
          "\xef\xbb\xbf"
          "allow: [\"new\", a] # why\n" },
        { "allow: []\n", "allow: [\"new\"]\n" },
        { "allow: a/\xc3\xa9 # why\n", "allow: [\"new\", a/\xc3\xa9] # why\n" },
        { "{\"deny\": []}", "{\"allow\": [\"new\"], \"deny\": []}" },
    };
    struct error err = { 0 };
    AUTO(drop_rule) struct rule *rule = rule_parse(SLICE("new"), &err);
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(buffer_free) struct buffer edited = { 0 };
        assert_true(policy_edit_add(slice_of(cases[i][0]), "p.yaml", rule, &edited, &err));
        assert_string_equal(buffer_text(&edited), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_joins_any_layout_and_disturbs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
