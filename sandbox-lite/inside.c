#include "sandbox-lite/inside.h"

#include "base/files.h"

bool is_inside_sandbox(void)
{
    AUTO(buffer_free) struct buffer name = { 0 };
    return file_read("/proc/1/comm", 64, &name, &(struct error){ 0 }) &&
           slice_equal(buffer_bytes(&name), SLICE(INIT_NAME "\n"));
}
