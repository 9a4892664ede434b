/* Buffers, and what each message must hold. */
#include "traffic.h"

uint64_t checked_bytes;

static _Noreturn void give_up(const char* reason) {
    char host[MPI_MAX_PROCESSOR_NAME] = "";
    int length = 0;
    MPI_Get_processor_name(host, &length);
    (void)fprintf(stderr, "rank %d on %s: %s\n", rank, host, reason);
    MPI_Abort(WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

void* allocate(size_t size) {
    void* memory = calloc(size, 1);
    if (memory == NULL)
        give_up("out of memory");
    return memory;
}

uint64_t scrambled(uint64_t number) {
    number = (number + 1) * 0x9e3779b97f4a7c15;
    return number ^ number >> 29;
}

static uint64_t seed_of(struct label label) {
    return scrambled(scrambled(scrambled(label.number) + (uint64_t)label.from) +
                     (uint64_t)label.to);
}

void fill(char* data, size_t size, struct label label) {
    const uint64_t seed = seed_of(label);
    size_t at = 0;
    for (; at + sizeof seed <= size; at += sizeof seed)
        memcpy(data + at, &(uint64_t){scrambled(seed + at)}, sizeof seed);
    memcpy(data + at, &seed, size - at);
}

void check(const char* data, size_t size, struct label label, const char* call) {
    const uint64_t seed = seed_of(label);
    size_t at = 0;
    while (at + sizeof seed <= size &&
           memcmp(data + at, &(uint64_t){scrambled(seed + at)}, sizeof seed) == 0)
        at += sizeof seed;
    if (size - at >= sizeof seed || memcmp(data + at, &seed, size - at) != 0) {
        char what[128] = "";
        (void)snprintf(what, sizeof what, "%s from rank %d, near byte %zu of %zu", call, label.from,
                       at, size);
        require(false, what);
    }
    checked_bytes += size;
}

void require(bool right, const char* call) {
    if (right)
        return;
    char reason[256] = "";
    (void)snprintf(reason, sizeof reason, "wrong data in %s", call);
    give_up(reason);
}
