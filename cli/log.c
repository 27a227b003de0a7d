/* log.c - `postern log`: prints the audit log's records, or totals of them. */
#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/command.h"
#include "cli/log/request.h"
#include "cli/places.h"

enum { TERMINAL_RECORDS = 50, FOLLOW_POLL_US = 100 * 1000 };

/* Prints between pages, so that a stalled pager holds nothing in the file. */
static bool print_span(struct audit_reader *reader, struct audit_span *span, bool with_endings,
                       struct printer *printer, struct error *err)
{
    bool read = true;
    while (read && span->after < span->last) {
        read = audit_read_page(reader, span, with_endings, printer_add, printer, err);
        if (printer_is_full(printer) && !printer_flush(printer, err))
            return false;
    }
    return printer_flush(printer, err) && read;
}

/* Returns only on failure. */
static bool follow(struct audit_reader *reader, struct audit_span *span, struct printer *printer,
                   struct error *err)
{
    do
        usleep(FOLLOW_POLL_US);
    while (audit_span_extend(reader, span, err) && print_span(reader, span, true, printer, err));
    return false;
}

static bool print_records(const struct log_request *request, struct audit_reader *reader,
                          struct audit_span *span, struct printer *printer, struct error *err)
{
    bool for_person = request->format == FORMAT_TABLE && isatty(STDOUT_FILENO);
    int64_t limit = request->limit == NO_LIMIT && for_person ? TERMINAL_RECORDS : request->limit;
    int64_t skipped = 0;
    if (limit != NO_LIMIT &&
        !audit_span_keep_last(reader, span, limit, for_person ? &skipped : NULL, err))
        return false;
    if (!print_span(reader, span, false, printer, err))
        return false;
    if (skipped > 0)
        report("%" PRId64 " earlier %s not shown; --limit %" PRId64 " shows all", skipped,
               skipped == 1 ? "record is" : "records are", skipped + limit);
    return !request->follow || follow(reader, span, printer, err);
}

static bool print_log(const struct log_request *request, const char *path, struct error *err)
{
    AUTO(drop_audit_reader) struct audit_reader *reader = audit_reader_new(path, &request->filter);
    AUTO(printer_free) struct printer printer = printer_make(request->format, request->names);
    struct audit_span span = { 0 };
    if (!audit_span_extend(reader, &span, err))
        return false;
    bool printed = request->names == audit_record_names
                       ? print_records(request, reader, &span, &printer, err)
                       : audit_read_totals(reader, request->names, request->limit, printer_add,
                                           &printer, err) &&
                             printer_flush(&printer, err);
    if (printed && printer.rows == 0 && request->format == FORMAT_TABLE && request->limit > 0)
        report(request->is_filtered && span.last > 0 ? "no record in %s matches"
                                                     : "nothing has been logged in %s yet",
               path);
    return printed;
}

static int log_main(char **args)
{
    struct error err = { 0 };
    struct log_request request = { 0 };
    AUTO(places_free) struct places places = { 0 };
    if (!log_request_parse(args, &request, &err) || !places_find(&places, &err))
        return command_fail(&err);
    AUTO(drop_memory) char *path = places_audit_log(&places);
    return print_log(&request, path, &err) ? 0 : command_fail(&err);
}

const struct command command_log = {
    .name = "log",
    .summary = "Read the audit log, oldest first",
    .details = "A terminal gets the last 50 records; a pipe, --json and --csv get all that match.\n"
               "WHEN is an age (30m, 2h, 7d), today, yesterday, or a local date or time\n"
               "(2026-03-14, 09:30, '2026-03-14 09:30').",
    .main = log_main,
};
