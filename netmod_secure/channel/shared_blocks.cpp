#include "channel/shared_blocks.h"

#include "crypto/primitives.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace mpisecure {
namespace {

// The file begins with its own address, which is partly random, so no other passes for it.
constexpr std::size_t kHeader = 64;
constexpr std::size_t kFileSize = kHeader + SharedBlocks::kSize;

Byte* map_file(const Descriptor& file, int access) {
    void* bytes = mmap(nullptr, kFileSize, access, MAP_SHARED, file.get(), 0);
    return bytes != MAP_FAILED ? static_cast<Byte*>(bytes) : nullptr;
}

// Growing a file past this limit would raise SIGXFSZ.
bool fits_file_size_limit() {
    rlimit limit{};
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= kFileSize;
}

// Otherwise a lack of memory would show as SIGBUS.
bool back(const Descriptor& file, std::size_t size) {
    return fallocate(file.get(), 0, 0, static_cast<off_t>(size)) == 0;
}

} // namespace

SharedBlocks::~SharedBlocks() {
    if (own_ != nullptr)
        munmap(own_, kFileSize);
    for (const auto& [rank, bytes] : mapped_)
        if (bytes != nullptr)
            munmap(bytes, kFileSize);
}

void SharedBlocks::make() {
    Descriptor file(memfd_create("mpich-secure-shelf", MFD_CLOEXEC));
    if (!file || !fits_file_size_limit() || ftruncate(file.get(), kFileSize) != 0 ||
        !back(file, kHeader))
        return;
    own_ = map_file(file, PROT_READ | PROT_WRITE);
    if (own_ == nullptr)
        return;
    Writer out(address_);
    out.put(static_cast<std::uint32_t>(getpid()));
    out.put(static_cast<std::uint32_t>(file.get()));
    fill_randomly(out.spare());
    copy_bytes(address_, own_);
    file_ = std::move(file);
}

Bytes SharedBlocks::take(std::size_t size) {
    if (!std::exchange(tried_, true))
        make();
    if (own_ == nullptr || taken_ || size > kSize ||
        (size > backed_ && !back(file_, kHeader + size)))
        return {};
    backed_ = std::max(backed_, size);
    taken_ = true;
    return {own_ + kHeader, size};
}

void SharedBlocks::try_to_map(std::uint32_t rank, const Address& address) {
    if (address == Address{} || !mapped_.emplace(rank, nullptr).second)
        return;
    Reader in(address);
    const auto process = in.get<std::uint32_t>();
    const std::string path = concat("/proc/", process, "/fd/", in.get<std::uint32_t>());
    // In another namespace that number is some other process's, and opening a device acts on it.
    struct stat about {};
    if (stat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode) || about.st_nlink != 0 ||
        about.st_size != kFileSize)
        return;
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    Address found{};
    if (file && pread(file.get(), found.data(), found.size(), 0) > 0 && found == address)
        mapped_[rank] = map_file(file, PROT_READ);
}

ConstBytes SharedBlocks::of(std::uint32_t rank) const {
    const auto found = mapped_.find(rank);
    if (found == mapped_.end() || found->second == nullptr)
        return {};
    return {found->second + kHeader, kSize};
}

} // namespace mpisecure
