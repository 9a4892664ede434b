#pragma once

#include "crypto/provider.h"

namespace mpisecure {

// Fails unless the provider gives RFC 8439's answer, agrees with libsodium on a
// text long enough for its vector code, and refuses a changed tag.
void run_self_test(Provider& provider);

} // namespace mpisecure
