#pragma once

#include <stdbool.h>

/* Whether this program's own file holds an MPI library, as after linking with libmpich.a. */
bool guard_program_has_mpi_linked_in(void);
