/* request.h - what the options of `postern log` ask for. */
#pragma once

#include "cli/log/printer.h"
#include "gateway/audit/reader.h"
#include "rules/host.h"

#define NO_LIMIT INT64_MAX

struct log_request {
    struct audit_filter filter; /* borrows from `host` and from the arguments */
    char host[sizeof "*." + HOST_MAX];
    bool is_filtered, follow;
    const char *const *names; /* audit_record_names, or those of a kind of total */
    enum log_format format;
    int64_t limit;
};

MUST_USE bool log_request_parse(char **args, struct log_request *out, struct error *err);
