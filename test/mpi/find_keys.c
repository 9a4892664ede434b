/* find_keys NOTES FILE: not an MPI program. Counts the 32-byte keys in NOTES of which
 * either half is in FILE. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int main(int argc, char** argv) {
    FILE* notes = argc == 3 ? fopen(argv[1], "rb") : NULL;
    FILE* file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (notes == NULL || file == NULL || fseek(file, 0, SEEK_END) != 0)
        exit(EXIT_FAILURE);
    const size_t size = (size_t)ftell(file);
    const void* content = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    int keys = 0;
    int found = 0;
    for (char key[32]; content != MAP_FAILED && fread(key, sizeof key, 1, notes) == 1; keys++)
        found +=
            memmem(content, size, key, 16) != NULL || memmem(content, size, key + 16, 16) != NULL;
    printf("found %d of %d\n", found, keys);
    exit(keys > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
