#include "rules/method.h"

/* IANA's HTTP Method Registry, less CONNECT and PRI, which are never forwarded, and with the two
 * that caches use. The common ones come first. */
const char *const method_names[] = {
    "GET",
    "HEAD",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "OPTIONS",
    "TRACE",
    "QUERY",
    "ACL",
    "BASELINE-CONTROL",
    "BIND",
    "CHECKIN",
    "CHECKOUT",
    "COPY",
    "LABEL",
    "LINK",
    "LOCK",
    "MERGE",
    "MKACTIVITY",
    "MKCALENDAR",
    "MKCOL",
    "MKREDIRECTREF",
    "MKWORKSPACE",
    "MOVE",
    "ORDERPATCH",
    "PROPFIND",
    "PROPPATCH",
    "REBIND",
    "REPORT",
    "SEARCH",
    "UNBIND",
    "UNCHECKOUT",
    "UNLINK",
    "UNLOCK",
    "UPDATE",
    "UPDATEREDIRECTREF",
    "VERSION-CONTROL",
    "BAN",
    "PURGE",
    NULL,
};
_Static_assert(COUNT(method_names) <= 8 * sizeof(method_set), "a bit for each method");

method_set method_find(struct slice name, enum letter_case letter_case)
{
    for (size_t i = 0; method_names[i] != NULL; i++) {
        struct slice known = slice_of(method_names[i]);
        if (letter_case == CASE_IGNORED ? slice_equal_folded(name, known)
                                        : slice_equal(name, known))
            return (method_set)1 << i;
    }
    return 0;
}

void method_set_format(method_set methods, struct buffer *out)
{
    for (size_t i = 0; methods != 0; i++, methods >>= 1) {
        if ((methods & 1) != 0) {
            buffer_add_text(out, method_names[i]);
            buffer_add_text(out, methods > 1 ? "," : "");
        }
    }
}
