/* Preloaded, it stands for a network that changes one bit of one record, under UCX or the TCP link,
 * or drops one under UCX. FLIP_RECORD and DROP_RECORD count records of at least FLIP_SIZE bytes. A
 * negative FLIP_BYTE is from the end, and with FLIP_FRAME it is in the TCP frame's header. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <endian.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <ucp/api/ucp.h>

enum { FRAME_HEADER = 8 };

static long setting(const char* name) {
    const char* value = getenv(name);
    return value != NULL ? strtol(value, NULL, 10) : 0;
}

/* False if it is to be dropped. */
static bool pass_record(const void* record, size_t size) {
    static _Atomic long seen;
    if ((long)size < setting("FLIP_SIZE"))
        return true;
    const long number = ++seen;
    const long byte = setting("FLIP_BYTE");
    const long origin = byte < 0 ? (long)size : setting("FLIP_FRAME") ? -FRAME_HEADER : 0;
    if (number == setting("FLIP_RECORD"))
        ((unsigned char*)record)[origin + byte] ^= 0x10;
    return number != setting("DROP_RECORD");
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void* header, size_t header_length,
                                 const void* buffer, size_t count,
                                 const ucp_request_param_t* param) {
    if ((param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE) == 0 && !pass_record(buffer, count))
        return NULL;
    __typeof__(ucp_am_send_nbx)* next = dlsym(RTLD_NEXT, "ucp_am_send_nbx");
    return next(ep, id, header, header_length, buffer, count, param);
}

/* A frame is known by its length, which it starts with. */
static void pass_frame(const void* bytes, size_t size) {
    uint32_t length = 0;
    if (size < FRAME_HEADER)
        return;
    memcpy(&length, bytes, sizeof length);
    if (le32toh(length) == size - FRAME_HEADER)
        pass_record((const char*)bytes + FRAME_HEADER, size - FRAME_HEADER);
}

ssize_t send(int socket, const void* bytes, size_t size, int flags) {
    pass_frame(bytes, size);
    __typeof__(send)* next = dlsym(RTLD_NEXT, "send");
    return next(socket, bytes, size, flags);
}

ssize_t sendmsg(int socket, const struct msghdr* message, int flags) {
    for (size_t i = 0; i < message->msg_iovlen; i++)
        pass_frame(message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
    __typeof__(sendmsg)* next = dlsym(RTLD_NEXT, "sendmsg");
    return next(socket, message, flags);
}
