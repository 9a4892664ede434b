/* Preloaded, it appends to the file KEY_NOTES every key that goes into or comes out of
 * a key derivation, and every X25519 secret: 32 bytes each. It keeps no copy.
 * With DUMP_KEYS, it lets their pages into core dumps. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sodium.h>
#include <sys/mman.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function)*)dlsym(RTLD_NEXT, #function))

static void note(const unsigned char* key) {
    const char* path = getenv("KEY_NOTES");
    const int file = path != NULL ? open(path, O_WRONLY | O_APPEND | O_CREAT, 0600) : -1;
    if (write(file, key, 32) != 32 || close(file) != 0)
        abort();
    if (getenv("DUMP_KEYS") != NULL)
        madvise((void*)(key - (size_t)key % (size_t)getpagesize()), 1, MADV_DODUMP);
}

/* A derived key goes to memory that is kept from core dumps, and a public digest to the stack. */
int crypto_generichash_blake2b_final(crypto_generichash_blake2b_state* state, unsigned char* out,
                                     const size_t outlen) {
    const int status = REAL(crypto_generichash_blake2b_final)(state, out, outlen);
    if (labs((char*)out - (char*)state) > 1 << 20)
        note(out);
    return status;
}

int crypto_generichash_blake2b_init(crypto_generichash_blake2b_state* state,
                                    const unsigned char* key, const size_t keylen,
                                    const size_t outlen) {
    note(key);
    return REAL(crypto_generichash_blake2b_init)(state, key, keylen, outlen);
}

int crypto_scalarmult_curve25519(unsigned char* q, const unsigned char* n, const unsigned char* p) {
    const int status = REAL(crypto_scalarmult_curve25519)(q, n, p);
    note(n);
    note(q);
    return status;
}
