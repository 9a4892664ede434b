// Audit records that stand alone. Each is written only if the environment or the policy file asks
// for records. One that cannot be written gives a warning.
#pragma once

#include <string>

namespace mpisecure {

// For records that were asked for in another way, as through MPI_T or in a rank's environment.
void want_audit_records();

// What is not known is empty.
void audit_other_mpi(bool allowed, const std::string& program, const std::string& library);

// For the message of any error. It writes a record only if that is such a failure.
void audit_if_authentication_failed(std::string_view message) noexcept;

std::string host_name();

} // namespace mpisecure
