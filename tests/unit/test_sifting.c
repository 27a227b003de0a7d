#include "sandbox-lite/sifting.h"
#include "tests/unit/unit.h"

/* Every secret here is made up. */

static void check_all(const char *const *entries, size_t count, bool wanted)
{
    for (size_t i = 0; i < count; i++) {
        struct slice value = slice_of(entries[i]);
        struct slice name = slice_split(&value, '=');
        if (variable_looks_secret(name, value) != wanted)
            fail_msg("%s", entries[i]);
    }
}

TEST(secrets_are_told_by_name_or_by_value)
{
    static const char *const entries[] = {
        "GITHUB_TOKEN=x",
        "AWS_SECRET_ACCESS_KEY=x",
        "AWS_ACCESS_KEY_ID=x",
        "OPENAI_API_KEY=x",
        "PGPASSWORD=123456",
        "MYSQL_PWD=x",
        "db_pass=x",
        "npm_config_//registry.test/:_authToken=x",
        "GOOGLE_APPLICATION_CREDENTIALS=/home/a/key.json",
        "OP_SESSION_team=x",
        "A=postgres://app:hunter2@db.test/app",
        "A=redis://:hun/ter2@db.test",
        "A=https://0123456789abcdef0123456789abcdef@git.test/a.git",
        "A=ghp_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
        "A=--use sk-ant-api03-aaaaaaaaaaaaaaaa now",
        "A=AKIAAAAAAAAAAAAAAAAA",
        "A=npm_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
        "A=eyJhbGciOiJub25lIn0.e30.",
        "A=-----BEGIN OPENSSH PRIVATE KEY-----",
        "A=a8Kq2Zx7Lm4Vb9Rt1Yw6Nc3Hd5Gf0Js",
        "A=/a8Kq2Zx7Lm4Vb9Rt1Yw6Nc3Hd5Gf0Js+a==",
        "JAVA_OPTS=-Xmx1g -Ddb.password=x",
        "A=https://a.test/hook?access_token=x",
        "A={\"api_key\": \"x\"}",
        "GIT_CONFIG_VALUE_0=Authorization: Basic eDp5",
        "A=Bearer x",
    };
    check_all(entries, COUNT(entries), true);
}

TEST(ordinary_settings_pass)
{
    static const char *const entries[] = {
        "PWD=/home/a",
        "OLDPWD=/home/a/token",
        "PATH=/tmp/a8Kq2Zx7Lm4Vb9Rt1Yw6Nc3Hd5Gf0Js:/bin",
        "TOKENIZERS_PARALLELISM=false",
        "MAX_THINKING_TOKENS=31999",
        "GIT_AUTHOR_NAME=A",
        "GIT_CONFIG_KEY_0=user.name",
        "KEYTIMEOUT=20",
        "MONKEY=banana",
        "GOPRIVATE=git.test",
        "XDG_SESSION_TYPE=wayland",
        "API_TOKEN=",
        "USE_AUTH=true",
        "TOKEN_FILE=/run/token",
        "GITHUB_SHA=3f786850e387550fdab836ed7e6dc881de23001b",
        "BRANCH=feature/PROJ1234AddTheNewLoginPageForMobile",
        "A=ssh://git@git.test/a.git",
        "A=postgres://app@db.test:5432/app",
        "A=https://registry.test:4873/@scope/name",
        "A=task-runner-for-the-whole-repository",
        "A=npm_config_user_agent_of_some_kind",
        "A=/nix/store/9b9ryxskcwh573jwjz6m5l01whkcb39a-zlib/lib",
        "LESS=-R --use-color",
    };
    check_all(entries, COUNT(entries), false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_told_by_name_or_by_value),
        cmocka_unit_test(ordinary_settings_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
