/* Preloaded, it stands for a network that changes one bit of one record, under the TCP link or
 * UCX's TCP, or blanks one under UCX's. FLIP_RECORD and DROP_RECORD count records of at least
 * FLIP_SIZE bytes. A negative FLIP_BYTE is from the end, and with FLIP_FRAME it is in the TCP
 * frame's header. Under UCX, FLIP_HANDLER is 0 for a connection's segments, and 1 for datagrams. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { FRAME_HEADER = 8 };

/* So that UCX sends each message from one buffer. */
__attribute__((constructor)) static void before_ucx(void) {
    setenv("UCX_TCP_SENDV_THRESH", "1M", 1);
}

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

/* UCX's message is its handler's id, its length, and then our datagram, or our prefix and segment.
 */
static void pass_active_message(unsigned char* bytes, size_t size) {
    enum { HEADER = 5, PREFIX = 8, NO_HANDLER = 9 };
    uint32_t length = 0;
    const long handler = setting("FLIP_HANDLER");
    const size_t start = HEADER + (handler == 0 ? PREFIX : 0);
    if (size <= start)
        return;
    memcpy(&length, bytes + 1, sizeof length);
    if (bytes[0] == handler && length == size - HEADER && !pass_record(bytes + start, size - start))
        bytes[0] = NO_HANDLER;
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
    pass_active_message((unsigned char*)bytes, size);
    __typeof__(send)* next = dlsym(RTLD_NEXT, "send");
    return next(socket, bytes, size, flags);
}

ssize_t sendmsg(int socket, const struct msghdr* message, int flags) {
    for (size_t i = 0; i < message->msg_iovlen; i++)
        pass_frame(message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
    __typeof__(sendmsg)* next = dlsym(RTLD_NEXT, "sendmsg");
    return next(socket, message, flags);
}
