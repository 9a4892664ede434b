/* Not an MPI program: prints, in hexadecimal, the job secret that a rank is offered. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    enum { SECRET = 32 };
    unsigned char offer[128];
    const char* number = getenv("MPICH_SECURE_SECRET_FD");
    const ssize_t size = number ? read((int)strtol(number, NULL, 10), offer, sizeof offer) : 0;
    if (size < SECRET)
        return EXIT_FAILURE;
    for (ssize_t i = size - SECRET; i < size; i++)
        printf("%02x", offer[i]);
    printf("\n");
    return EXIT_SUCCESS;
}
