// Called by the patch to PMI's client, once it knows that its proxy is ours.
#include "base/descriptor_passing.h"
#include "keys/job_secret.h"
#include "keys/proxy_requests.h"

using namespace mpisecure;

extern "C" bool mpisecure_ask_proxy_for_place(int pmi_socket, int* rank, int* size, int* spawned);

bool mpisecure_ask_proxy_for_place(int pmi_socket, int* rank, int* size, int* spawned) try {
    send_all(pmi_socket, bytes_of(kAskForPlace));
    Descriptor offer = receive_descriptor(pmi_socket);
    Place place{};
    read_exactly(pmi_socket, {reinterpret_cast<Byte*>(&place), sizeof place});
    *rank = place.rank;
    *size = place.size;
    *spawned = place.spawned;
    // Usually the same socket has been inherited, and the variable names it.
    if (find_offered_secret().release() < 0 && offer)
        setenv(kSecretVariable, concat(offer.release()).c_str(), 1);
    return true;
} catch (const std::exception&) {
    return false;
}
