/* The guard's questions to mpisecure-referee, the program that reads the settings and the policy
 * file, tells the user, and writes the audit record. Where that gives no answer, the answer is no.
 */
#pragma once

#include <stdbool.h>

/* Silently. */
bool guard_other_mpi_is_allowed(void);
/* For a process that is another MPICH's mpiexec. */
bool guard_launcher_must_give_way(void);
/* The process has loaded another MPI from this file, or for an empty name has one linked in.
 * Returns only if that is allowed. */
void guard_report_other_mpi(const char* library);
