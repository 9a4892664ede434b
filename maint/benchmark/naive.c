/* The naive baseline, for ping-pong: linked with the measuring program under a plaintext
 * MPI, it seals a whole message with libsodium, sends it, and opens it. Its key is fixed,
 * so it protects nothing. */
#include <mpi.h>
#include <sodium.h>

enum { TAG = crypto_aead_chacha20poly1305_IETF_ABYTES };

static const unsigned char key[crypto_aead_chacha20poly1305_IETF_KEYBYTES];
static const unsigned char nonce[crypto_aead_chacha20poly1305_IETF_NPUBBYTES];

/* Kept from message to message, so that the baseline pays for no allocation. */
static unsigned char* room_for(int bytes) {
    static unsigned char* buffer;
    static int capacity;
    if (bytes + TAG > capacity) {
        free(buffer);
        capacity = bytes + TAG;
        buffer = malloc((size_t)capacity);
        if (buffer == NULL || sodium_init() < 0)
            abort();
    }
    return buffer;
}

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    unsigned char* sealed = room_for(count);
    crypto_aead_chacha20poly1305_ietf_encrypt(sealed, NULL, buf, (size_t)count, NULL, 0, NULL,
                                              nonce, key);
    return PMPI_Send(sealed, count + TAG, datatype, dest, tag, comm);
}

int MPI_Recv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
    unsigned char* sealed = room_for(count);
    const int error = PMPI_Recv(sealed, count + TAG, datatype, source, tag, comm, status);
    if (crypto_aead_chacha20poly1305_ietf_decrypt(buf, NULL, NULL, sealed, (size_t)count + TAG,
                                                  NULL, 0, nonce, key) != 0)
        abort();
    return error;
}
