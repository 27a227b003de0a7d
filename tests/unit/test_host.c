#include "rules/host.h"
#include "tests/unit/unit.h"

#define TEN "abcdefghij"
#define LONGEST_LABEL TEN TEN TEN TEN TEN TEN "abc"
#define LONGEST_NAME \
    LONGEST_LABEL "." LONGEST_LABEL "." LONGEST_LABEL "." TEN TEN TEN TEN TEN TEN "a"

TEST(a_host_has_one_spelling)
{
    static const struct {
        const char *in, *want;
        bool is_name;
    } cases[] = {
        { "Example.COM.", "example.com", true },
        { "localhost", "localhost", true },
        { "_dmarc.a-b.test", "_dmarc.a-b.test", true },
        { "1.2.3.4.test", "1.2.3.4.test", true },
        { "dead.beef", "dead.beef", true },
        { LONGEST_NAME ".", LONGEST_NAME, true },
        { "192.0.2.7", "192.0.2.7", false },
        { "[2001:DB8:0::1]", "2001:db8::1", false },
        { "::1", "::1", false },
        { "[::ffff:c000:207]", "192.0.2.7", false },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct host host;
        if (!host_parse(slice_of(cases[i].in), &host))
            fail_msg("%s", cases[i].in);
        assert_string_equal(host.text, cases[i].want);
        assert_int_equal(host.is_name, cases[i].is_name);
    }
}

TEST(what_could_be_read_two_ways_is_no_host)
{
    static const struct slice cases[] = {
        BYTES(""),
        BYTES("."),
        BYTES("a..test"),
        BYTES(".a.test"),
        BYTES("a.test.."),
        BYTES("a b.test"),
        BYTES("a.test\0.b"),
        BYTES("a.test\n"),
        BYTES("a%2etest"),
        BYTES("u@a.test"),
        BYTES("*.a.test"),
        BYTES("--private"),
        BYTES("b\xc3\xbc.test"),
        BYTES("2130706433"),
        BYTES("0x7f.1"),
        BYTES("0X7F000001"),
        BYTES("127.1"),
        BYTES("0177.0.0.1"),
        BYTES("127.0.0.1."),
        BYTES("a.0x"),
        BYTES("[127.0.0.1]"),
        BYTES("[::1"),
        BYTES("fe80::1%eth0"),
        BYTES("a.test:80"),
        BYTES(LONGEST_LABEL "a.test"),
        BYTES(LONGEST_NAME "a"),
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct host host;
        if (host_parse(cases[i], &host))
            fail_msg("%.*s", SLICE_ARGS(cases[i]));
    }
}

TEST(a_destination_is_a_host_and_a_port)
{
    static const struct {
        const char *in;
        uint16_t default_port;
        const char *want; /* with 80 left out; NULL if it is refused */
    } cases[] = {
        { "A.test:443", 0, "a.test:443" },
        { "a.test", 80, "a.test" },
        { "[::1]:8080", 80, "[::1]:8080" },
        { "[::1]", 80, "[::1]" },
        { "a.test:65535", 0, "a.test:65535" },
        { "a.test", 0, NULL },
        { "a.test:", 80, NULL },
        { "a.test:0", 80, NULL },
        { "a.test:65536", 80, NULL },
        { "a.test:+1", 80, NULL },
        { "a.test:1:2", 80, NULL },
        { "::1", 80, NULL },
        { "[::1]80", 80, NULL },
        { "[::1", 80, NULL },
        { ":80", 80, NULL },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct destination destination;
        bool parsed = destination_parse(slice_of(cases[i].in), cases[i].default_port, &destination);
        if (parsed != (cases[i].want != NULL))
            fail_msg("%s", cases[i].in);
        if (!parsed)
            continue;
        AUTO(buffer_free) struct buffer text = { 0 };
        destination_format(&destination, PORT_HTTP, &text);
        assert_string_equal(buffer_text(&text), cases[i].want);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_has_one_spelling),
        cmocka_unit_test(what_could_be_read_two_ways_is_no_host),
        cmocka_unit_test(a_destination_is_a_host_and_a_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
