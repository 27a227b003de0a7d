/* Real git writes each index, and says what is in it. */
#include "tests/unit/unit.h"

#include <stdio.h>

#include "base/memory.h"
#include "sandbox-lite/git/index.h"

/* Names of every length up to 200 try the padding, and one is too long for its length field. */
static const char fill[] =
    "export GIT_CONFIG_GLOBAL=/dev/null; unset GIT_DIR GIT_INDEX_FILE; d=$(mktemp -d); cd $d;"
    "trap 'rm -rf $d' EXIT; git init -q --object-format=$HASH; h=$(git hash-object -w /dev/null);"
    "git config splitIndex.maxPercentChange 100;"
    "put() { git update-index --add --cacheinfo $1,$h,$2; };"
    "for n in $(seq 200) 5000; do printf '100644 %s\\t%0*d\\n' $h $n 0; done |"
    "git update-index --index-info; put 160000 sub; put 100644 z;";

static void run(const char *form, const char *command, struct buffer *out)
{
    AUTO(drop_memory) char *script = must_format("set -e; %s %s; %s", fill, form, command);
    FILE *shell = popen(script, "r"); // NOLINT(cert-env33-c)
    assert_non_null(shell);
    for (int c; (c = getc(shell)) != EOF;)
        buffer_add_byte(out, (uint8_t)c);
    assert_int_equal(pclose(shell), 0);
}

static void assert_lists_as_git(const struct git_index *index, const char *form)
{
    AUTO(buffer_free) struct buffer ours = { 0 }, gits = { 0 };
    run(form, "git ls-files -s | sed 's/ .*\\t/ /'", &gits);
    for (size_t i = 0; i < index->count; i++)
        if (index->entries[i].is_tracked)
            buffer_format(&ours, "%s %.*s\n", index->entries[i].is_gitlink ? "160000" : "100644",
                          SLICE_ARGS(git_index_name(index, i)));
    assert_string_equal(buffer_text(&ours), buffer_text(&gits));
}

static void check_form(const char *form, uint8_t version, size_t hash_size)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    AUTO(git_index_free) struct git_index index = { 0 };
    must_succeed(setenv("HASH", hash_size == SHA1_SIZE ? "sha1" : "sha256", 1) == 0);
    run(form, "cat .git/index", &bytes);
    assert_int_equal(buffer_text(&bytes)[7], version);
    assert_true(git_index_parse(buffer_bytes(&bytes), hash_size, &index));
    assert_lists_as_git(&index, form);
    for (size_t length = 0; length < buffer_length(&bytes); length += 37) {
        AUTO(git_index_free) struct git_index part = { 0 };
        assert_false(git_index_parse(slice_head(buffer_bytes(&bytes), length), hash_size, &part));
    }
}

TEST(reads_every_version_and_refuses_a_part)
{
    static const size_t sizes[] = { SHA1_SIZE, SHA256_SIZE };
    for (size_t i = 0; i < COUNT(sizes); i++) {
        check_form("git update-index --index-version 2", 2, sizes[i]);
        check_form("git update-index --skip-worktree z", 3, sizes[i]);
        check_form("git update-index --skip-worktree z --index-version 4", 4, sizes[i]);
    }
}

TEST(merges_a_split_index)
{
    static const char form[] =
        "git update-index --split-index; put 160000 000; put 100644 zz;"
        "for n in $(seq 50 199); do printf '%0*d\\n' $n 0; done | git update-index --force-remove "
        "--stdin";
    AUTO(buffer_free) struct buffer split_bytes = { 0 }, shared_bytes = { 0 };
    AUTO(git_index_free) struct git_index split = { 0 }, shared = { 0 }, empty = { 0 };
    must_succeed(setenv("HASH", "sha1", 1) == 0);
    run(form, "cat .git/index", &split_bytes);
    run(form, "cat $(git rev-parse --shared-index-path)", &shared_bytes);
    assert_true(git_index_parse(buffer_bytes(&split_bytes), SHA1_SIZE, &split));
    assert_true(git_index_parse(buffer_bytes(&shared_bytes), SHA1_SIZE, &shared));
    assert_int_equal(split.shared_hash.len, SHA1_SIZE);
    assert_true(git_index_merge(&shared, &split));
    assert_lists_as_git(&shared, form);
    assert_false(git_index_merge(&empty, &split));
}

TEST(refuses_a_name_whose_stated_length_differs)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    AUTO(git_index_free) struct git_index index = { 0 };
    must_succeed(setenv("HASH", "sha1", 1) == 0);
    run(":", "cat .git/index", &bytes);
    CHECK(bytes.data != NULL);
    bytes.data[12 + 61]++; /* the low byte of the first entry's flags */
    assert_false(git_index_parse(buffer_bytes(&bytes), SHA1_SIZE, &index));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_version_and_refuses_a_part),
        cmocka_unit_test(merges_a_split_index),
        cmocka_unit_test(refuses_a_name_whose_stated_length_differs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
