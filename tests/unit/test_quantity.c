#include "base/quantity.h"
#include "tests/unit/unit.h"

TEST(sizes_and_durations_are_read_as_people_write_them)
{
    static const struct {
        bool (*parse)(struct slice, uint64_t *);
        const char *text;
        uint64_t value; /* 0 if it is refused */
    } cases[] = {
        { quantity_parse_size, "4096", 4096 },
        { quantity_parse_size, "512m", 512 << 20 },
        { quantity_parse_size, " 1.5 GiB", 3ULL << 29 },
        { quantity_parse_size, "2GB", 2ULL << 30 },
        { quantity_parse_size, "1,5G" },
        { quantity_parse_size, "1G1M" },
        { quantity_parse_size, "-1G" },
        { quantity_parse_size, "99999999999T" },
        { quantity_parse_size, "" },
        { quantity_parse_duration, "30", 30000 },
        { quantity_parse_duration, "0.25", 250 },
        { quantity_parse_duration, "500ms", 500 },
        { quantity_parse_duration, "1h 30m", 5400000 },
        { quantity_parse_duration, "2 min", 120000 },
        { quantity_parse_duration, "1h30" },
        { quantity_parse_duration, "1.2.3s" },
        { quantity_parse_duration, "soon" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint64_t value = 0;
        bool parsed = cases[i].parse(slice_of(cases[i].text), &value);
        if (parsed != (cases[i].value != 0) || (parsed && value != cases[i].value))
            fail_msg("\"%s\"", cases[i].text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_and_durations_are_read_as_people_write_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
