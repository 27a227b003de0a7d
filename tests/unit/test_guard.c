/* The address guard, by the classifier alone: nothing here opens a socket. */
#include "rules/address_class.h"
#include "tests/unit/asking.h"

static struct address address_of(struct slice text)
{
    struct address address;
    assert_true(address_parse(text, &address));
    return address;
}

TEST(addresses_fall_in_three_classes)
{
    static const char *const members[] = {
        [ADDRESS_PUBLIC] =
            "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
            "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.169.0.0 "
            "198.17.255.255 198.20.0.0 223.255.255.255 2001:200:: 2600::1 ::ffff:11.0.0.1 "
            "64:ff9b::11.0.0.1 2002:b00:1::1",
        [ADDRESS_PRIVATE] =
            "10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255 "
            "172.16.0.0 172.31.255.255 192.0.0.1 192.0.2.1 192.88.99.1 192.168.0.1 198.18.0.0 "
            "198.19.255.255 198.51.100.1 203.0.113.1 240.0.0.0 ::1 fc00::1 fdff::1 fec0::1 100::1 "
            "2001::1 2001:db8::1 3fff::1 5f00::1 ::ffff:10.0.0.1 64:ff9b::127.0.0.1 "
            "2002:a00:1::1 ::11.0.0.1 64:ff9b:1::11.0.0.1",
        [ADDRESS_FORBIDDEN] =
            "0.0.0.0 0.1.2.3 169.254.0.0 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192 "
            "224.0.0.0 239.255.255.255 255.255.255.255 :: fe80::1 febf::1 ff02::1 fd00:ec2::254 "
            "fd00:ec2::23 fd20:ce::254 ::ffff:169.254.169.254 64:ff9b::169.254.169.254 "
            "64:ff9b:1::169.254.169.254 2002:a9fe:a9fe::1 ::169.254.169.254 ::ffff:0.0.0.0",
    };
    for (size_t kind = 0; kind < COUNT(members); kind++) {
        for (struct slice rest = slice_of(members[kind]); rest.len > 0;) {
            struct slice text = slice_split(&rest, ' ');
            struct address address = address_of(text);
            if (address_classify(&address) != kind)
                fail_msg("%.*s", SLICE_ARGS(text));
        }
    }
}

static const char yaml[] = "allow:\n"
                           "  - '*.test'\n"
                           "  - {match: corp.test, private: true}\n"
                           "  - {match: part.test/in/**, private: true}\n"
                           "  - {match: seen.test, inspect: true}\n"
                           "  - GET narrow.example/x\n"
                           "  - 10.9.0.0/16:443\n"
                           "  - GET 10.8.0.1/x\n"
                           "  - 169.254.0.0/16\n"
                           "deny: [11.1.0.0/16, 10.9.9.9, POST 11.2.0.0/16]\n"
                           "network: {hosts: {pin.test: 127.0.0.2, bad.test: 169.254.169.254}}\n";

TEST(the_guard_judges_where_a_name_leads)
{
    static const struct {
        const char *question, *address, *want;
        enum ownership ownership;
    } cases[] = {
        { "a.test", "11.0.0.1", "listed" },
        { "a.test", "127.0.0.1", "private_address" },
        { "a.test", "64:ff9b::10.0.0.1", "private_address" },
        { "a.test", "11.0.0.1", "private_address", OWNED_BY_THIS_HOST },
        { "corp.test", "10.0.0.1", "listed" },
        { "corp.test", "11.0.0.1", "listed", OWNED_BY_THIS_HOST },
        { "corp.test", "127.0.0.1", "forbidden_address", OWNED_BY_OUR_LISTENER },
        { "corp.test", "169.254.169.254", "forbidden_address" },
        { "corp.test", "10.9.9.9", "deny_rule" },
        { "pin.test", "127.0.0.2", "listed", OWNED_BY_THIS_HOST },
        { "pin.test", "127.0.0.3", "private_address" },
        { "GET part.test/in/x", "10.0.0.1", "listed" },
        { "GET part.test/out", "10.0.0.1", "private_address" },
        { "GET part.test/in/../out", "10.0.0.1", "private_address" },
        { "10.9.0.1", "10.9.0.1", "listed" },
        { "GET 10.8.0.1/x", "10.8.0.1", "listed" },
        { "a.test", "10.9.0.1", "listed" },
        { "a.test:80", "10.9.0.1", "private_address" },
        { "a.test", "10.8.0.1", "private_address" },
        { "a.test", "11.1.0.1", "deny_rule" },
        { "a.test", "2002:b01:1::1", "deny_rule" },
        { "a.test", "11.2.0.1", "deny_rule" },
        { "seen.test", "11.2.0.1", "listed" },
        { "GET seen.test/", "11.2.0.1", "listed" },
        { "POST seen.test/", "11.2.0.1", "deny_rule" },
    };
    AUTO(drop_policy) struct policy *policy = policy_of(yaml);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct destination destination;
        struct question question = question_of(cases[i].question, &destination);
        struct decision allowed = policy_decide(policy, &question);
        assert_true(decision_allows(&allowed));
        struct address address = address_of(slice_of(cases[i].address));
        const char *got = reason_code(
            policy_guard(policy, &question, &allowed, &address, cases[i].ownership).reason);
        if (strcmp(got, cases[i].want) != 0)
            fail_msg("%s at %s: %s", cases[i].question, cases[i].address, got);
    }
}

TEST(no_rule_or_pin_opens_a_forbidden_address)
{
    AUTO(drop_policy) struct policy *policy = policy_of(yaml);
    assert_int_equal(ask(policy, "169.254.169.254").reason, REASON_FORBIDDEN_ADDRESS);
    assert_int_equal(ask(policy, "GET bad.test/").reason, REASON_FORBIDDEN_ADDRESS);
}

TEST(the_remedy_for_a_private_address_widens_nothing_else)
{
    static const char *const cases[][2] = {
        { "GET a.test/x", "ask the user to run: postern allow --private a.test" },
        { "GET narrow.example/x",
          "ask the user to run: postern allow --private 'GET narrow.example/x'" },
    };
    AUTO(drop_policy) struct policy *policy = policy_of(yaml);
    struct address address = address_of(SLICE("10.0.0.1"));
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(buffer_free) struct buffer remedy = { 0 };
        struct destination destination;
        struct question question = question_of(cases[i][0], &destination);
        struct decision allowed = policy_decide(policy, &question);
        struct decision denial =
            policy_guard(policy, &question, &allowed, &address, OWNED_BY_OTHERS);
        decision_add_remedy(&question, &denial, &remedy);
        assert_string_equal(buffer_text(&remedy), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_fall_in_three_classes),
        cmocka_unit_test(the_guard_judges_where_a_name_leads),
        cmocka_unit_test(no_rule_or_pin_opens_a_forbidden_address),
        cmocka_unit_test(the_remedy_for_a_private_address_widens_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
