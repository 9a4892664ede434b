#include "audit/tally.h"

#include "base/io.h"

#include <sys/mman.h>
#include <sys/socket.h>

namespace mpisecure {
namespace {

// One byte, with room for a descriptor.
struct DescriptorMessage {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

SharedTally map_tally(const Descriptor& file) {
    void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (memory == MAP_FAILED)
        fail(std::strerror(errno));
    return SharedTally(static_cast<Tally*>(memory));
}

} // namespace

void UnmapTally::operator()(Tally* tally) const {
    munmap(tally, sizeof *tally);
}

SharedTally send_new_tally(const Descriptor& socket, std::uint32_t rank) {
    const Descriptor file(checked(memfd_create("mpich-secure audit", MFD_CLOEXEC)));
    checked(ftruncate(file.get(), sizeof(Tally)));
    SharedTally tally = map_tally(file);
    tally->rank = rank;

    DescriptorMessage message;
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    const int number = file.get();
    std::memcpy(CMSG_DATA(rights), &number, sizeof number);
    checked(TEMP_FAILURE_RETRY(sendmsg(socket.get(), &message.header, MSG_NOSIGNAL)));
    return tally;
}

SharedTally receive_tally(const Descriptor& socket) {
    DescriptorMessage message;
    if (TEMP_FAILURE_RETRY(recvmsg(socket.get(), &message.header, 0)) <= 0)
        return nullptr;
    const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS)
        fail("a rank's counters did not arrive");
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights), sizeof number);
    return map_tally(Descriptor(number));
}

bool is_of_our_user(const Descriptor& socket) {
    ucred other{};
    socklen_t size = sizeof other;
    checked(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &other, &size));
    return other.uid == geteuid();
}

} // namespace mpisecure
