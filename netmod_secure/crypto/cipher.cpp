#include "crypto/cipher.h"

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

} // namespace mpisecure
