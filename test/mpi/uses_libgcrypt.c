/* A program that sets libgcrypt up for itself, "before" or "after" MPI_Init, and then uses both. */
#include <gcrypt.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER = 64, MARK = 0x5A };

/* An allocator that stops the program if it is given a block that is not its own. */
static void* allocate(size_t size) {
    char* block = malloc(HEADER + size);
    return block != NULL ? (char*)memset(block, MARK, HEADER) + HEADER : NULL;
}

static void release(void* block) {
    if (((char*)block)[-1] != MARK || ((char*)block)[-2] != MARK)
        abort();
    free((char*)block - HEADER);
}

static int set_up(void) {
    if (getenv("OWN_ALLOCATOR") != NULL)
        gcry_set_allocation_handler(allocate, NULL, NULL, NULL, release);
    return gcry_check_version(GCRYPT_VERSION) != NULL &&
           !gcry_control(GCRYCTL_INITIALIZATION_FINISHED_P, 0) &&
           gcry_control(GCRYCTL_DISABLE_SECMEM_WARN, 0) == 0 &&
           gcry_control(GCRYCTL_INIT_SECMEM, 32768, 0) == 0 &&
           gcry_control(GCRYCTL_INITIALIZATION_FINISHED, 0) == 0;
}

int main(int argc, char** argv) {
    const int first = argc > 1 && strcmp(argv[1], "before") == 0;
    int right = !first || set_up();
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    right = right && (first || set_up());
    void* secret = gcry_malloc_secure(20000);
    right = right && secret != NULL && gcry_is_secure(secret);
    if (getenv("OWN_ALLOCATOR") == NULL)
        gcry_free(secret);
    MPI_Allreduce(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    MPI_Finalize();
    puts(right ? "passed" : "libgcrypt was not the program's to set up");
    return !right;
}
