// How the job secret passes from one process to the next.
#pragma once

#include "crypto/secret.h"

#include <chrono>

namespace mpisecure {

// Holds the number of the descriptor that a rank reads the secret from.
constexpr const char* kSecretVariable = "MPICH_SECURE_SECRET_FD";

// Fails if the reader has gone; raises no SIGPIPE.
void write_job_secret(int descriptor, const Secret& secret);

// Fails, with the reason, unless a whole secret arrives in time.
Secret read_job_secret(int descriptor, std::chrono::milliseconds patience);

// A descriptor, inheritable, that yields the secret once.
int offer_job_secret(const Secret& secret);

// What the launcher offered. A process that is alone in its job needs no offer.
Secret claim_job_secret(std::uint32_t job_size);

} // namespace mpisecure
