/* Compares the index, on seeded random rules, with trying each rule's text by other means. */
#include <regex.h>

#include "base/memory.h"
#include "rules/policy_build.h"
#include "tests/unit/unit.h"

enum { ROUNDS = 20, RULES = 100, QUESTIONS = 200 };

static unsigned short seed[3] = { 1, 2, 3 };

static unsigned below(unsigned limit)
{
    return (unsigned)nrand48(seed) % limit;
}

/* A small alphabet makes names meet patterns often. */
static void add_random_name(const char *alphabet, struct buffer *out)
{
    for (unsigned labels = 1 + below(3); labels > 0; labels--) {
        for (unsigned length = 1 + below(2) * below(4); length > 0; length--) {
            uint8_t byte = (uint8_t)alphabet[below((unsigned)strlen(alphabet))];
            if (byte != '*' || !slice_ends_with(buffer_bytes(out), SLICE("*")))
                buffer_add_byte(out, byte);
        }
        buffer_add_byte(out, '.');
    }
    buffer_add_text(out, "test");
}

static void compile(const char *pattern, regex_t *out)
{
    AUTO(buffer_free) struct buffer expression = { 0 };
    bool any_depth = strncmp(pattern, "*.", 2) == 0;
    buffer_add_text(&expression, any_depth ? "^.+" : "^");
    for (pattern += any_depth; *pattern != '\0'; pattern++)
        buffer_format(&expression, *pattern == '*' ? "[^.]%c" : "[%c]", *pattern);
    buffer_add_byte(&expression, '$');
    assert_int_equal(regcomp(out, buffer_text(&expression), REG_EXTENDED | REG_NOSUB), 0);
}

static void add_rule(struct policy *policy, struct buffer *text)
{
    struct error err = { 0 };
    if (policy_add_rule(policy, RULE_ALLOW, buffer_bytes(text), "test", &err) == NULL)
        fail_msg("%s", err.text);
}

static void count_visit(const struct rule *rule, void *visits)
{
    ((unsigned *)visits)[rule->order]++;
}

static size_t compare_on_a_name(const struct policy *policy, const regex_t *expressions)
{
    AUTO(buffer_free) struct buffer name = { 0 };
    add_random_name("ab", &name);
    unsigned visits[RULES] = { 0 };
    index_visit_name(&policy->index, buffer_bytes(&name), PORT_HTTPS, count_visit, visits);
    size_t matches = 0;
    for (size_t i = 0; i < RULES; i++) {
        if (visits[i] != (regexec(&expressions[i], buffer_text(&name), 0, NULL, 0) == 0))
            fail_msg("%s and %s", policy->rules[i]->text, buffer_text(&name));
        matches += visits[i];
    }
    return matches;
}

TEST(names_match_as_regular_expressions_do)
{
    size_t matches = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(drop_policy) struct policy *policy = policy_new();
        regex_t expressions[RULES];
        for (size_t i = 0; i < RULES; i++) {
            AUTO(buffer_free) struct buffer text = { 0 };
            add_random_name("ab*", &text);
            add_rule(policy, &text);
            compile(buffer_text(&text), &expressions[i]);
        }
        for (int i = 0; i < QUESTIONS; i++)
            matches += compare_on_a_name(policy, expressions);
        for (size_t i = 0; i < RULES; i++)
            regfree(&expressions[i]);
    }
    assert_in_range(matches, ROUNDS * QUESTIONS, ROUNDS * QUESTIONS * RULES / 2);
}

TEST(addresses_match_as_arithmetic_does)
{
    AUTO(drop_policy) struct policy *policy = policy_new();
    unsigned first[RULES], size[RULES];
    for (size_t i = 0; i < RULES; i++) {
        AUTO(buffer_free) struct buffer text = { 0 };
        unsigned spare_bits = below(12);
        size[i] = 1U << spare_bits;
        first[i] = below(4096) / size[i] * size[i];
        buffer_format(&text, "10.0.%u.%u/%u", first[i] / 256, first[i] % 256, 32 - spare_bits);
        add_rule(policy, &text);
    }
    for (unsigned n = 0; n < 4096; n++) {
        uint8_t bytes[] = { 10, 0, (uint8_t)(n / 256), (uint8_t)n };
        struct address address = address_from_bytes((struct slice){ bytes, sizeof bytes });
        unsigned visits[RULES] = { 0 };
        index_visit_address(&policy->index, &address, PORT_HTTP, count_visit, visits);
        for (size_t i = 0; i < RULES; i++)
            assert_int_equal(visits[i], n >= first[i] && n < first[i] + size[i]);
    }
}

TEST(the_deepest_name_fits)
{
    AUTO(drop_policy) struct policy *policy = policy_new();
    AUTO(buffer_free) struct buffer name = { 0 };
    while (buffer_length(&name) < HOST_MAX)
        buffer_add_byte(&name, buffer_length(&name) % 2 == 0 ? 'a' : '.');
    add_rule(policy, &name);
    unsigned visits = 0;
    index_visit_name(&policy->index, buffer_bytes(&name), PORT_HTTP, count_visit, &visits);
    assert_int_equal(visits, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_match_as_regular_expressions_do),
        cmocka_unit_test(addresses_match_as_arithmetic_does),
        cmocka_unit_test(the_deepest_name_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
