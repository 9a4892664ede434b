/* Preloaded, it stands for a network that changes one bit of one record, or drops one.
 * FLIP_RECORD and DROP_RECORD count records of at least FLIP_SIZE bytes, and a negative
 * FLIP_BYTE is from the end. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

static long setting(const char* name) {
    const char* value = getenv(name);
    return value != NULL ? strtol(value, NULL, 10) : 0;
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void* header, size_t header_length,
                                 const void* buffer, size_t count,
                                 const ucp_request_param_t* param) {
    static long seen;
    const long byte = setting("FLIP_BYTE");
    if ((param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) == 0 &&
        (long)count >= setting("FLIP_SIZE")) {
        if (++seen == setting("DROP_RECORD"))
            return NULL;
        if (seen == setting("FLIP_RECORD"))
            ((unsigned char*)buffer)[byte < 0 ? (long)count + byte : byte] ^= 0x10;
    }
    __typeof__(ucp_am_send_nbx)* send = dlsym(RTLD_NEXT, "ucp_am_send_nbx");
    return send(ep, id, header, header_length, buffer, count, param);
}
