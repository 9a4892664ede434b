/* Not an MPI program: prints, in hexadecimal, the job secret that a rank is offered. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    enum { MARKER = 26, SECRET = 65 };
    char offer[MARKER + SECRET];
    const char* number = getenv("MPICH_SECURE_SECRET_FD");
    const ssize_t size = number ? read((int)strtol(number, NULL, 10), offer, sizeof offer) : 0;
    if (size < MARKER + SECRET)
        return EXIT_FAILURE;
    printf("%.*s", SECRET, offer + MARKER);
    return EXIT_SUCCESS;
}
