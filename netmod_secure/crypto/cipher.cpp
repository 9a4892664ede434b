#include "crypto/cipher.h"

#include "config.h"
#include "crypto/primitives.h"

#include <sodium.h>
#include <sys/auxv.h>

namespace mpisecure {

bool has_aes_instructions() {
#if defined(__aarch64__) // which libsodium knows of only from 1.0.19
    return (~getauxval(AT_HWCAP) & (HWCAP_AES | HWCAP_PMULL)) == 0;
#else
    start_libsodium();
    return crypto_aead_aes256gcm_is_available() != 0;
#endif
}

bool has_aegis() {
#if !defined(HAVE_AEGIS)
    return false;
#elif defined(__x86_64__) // where libsodium's code for those instructions needs AVX too
    return has_aes_instructions() && __builtin_cpu_supports("avx") != 0;
#else
    return has_aes_instructions();
#endif
}

Cipher best_cipher() {
    if (has_aegis())
        return Cipher::aegis256;
    return has_aes_instructions() ? Cipher::aes256gcm : Cipher::chacha20poly1305;
}

} // namespace mpisecure
