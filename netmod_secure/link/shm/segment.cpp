#include "link/shm/segment.h"

#include "base/io.h"
#include "base/text.h"
#include "crypto/primitives.h"
#include "link/boot_id.h"
#include "link/shm/pool.h"

#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace mpisecure {
namespace {

constexpr std::size_t kQueueOffset = 2 * kCacheLine; // after the token
constexpr std::size_t kLargestPage = 64 * kKiB;
constexpr std::size_t kPoolOffset =
    (kQueueOffset + sizeof(QueueMemory) + kLargestPage - 1) / kLargestPage * kLargestPage;
constexpr std::size_t kSmallestFile = kPoolOffset + PoolView::offset_of(0);
constexpr std::size_t kLargestFile = kPoolOffset + PoolView::offset_of(PoolView::kSlots);

Descriptor make_file(SegmentAddress& address) {
    // Growing a file past this limit would raise SIGXFSZ. A smaller pool only costs speed.
    rlimit limit{};
    checked(getrlimit(RLIMIT_FSIZE, &limit));
    if (limit.rlim_cur < kSmallestFile)
        fail("the limit on file sizes (ulimit -f) is below ", kSmallestFile / kKiB, " KiB");
    Descriptor file(checked(memfd_create("mpich-secure", MFD_CLOEXEC)));
    checked(fchmod(file.get(), S_IRUSR | S_IWUSR));
    checked(
        ftruncate(file.get(), static_cast<off_t>(std::min<rlim_t>(limit.rlim_cur, kLargestFile))));
    checked(TEMP_FAILURE_RETRY(fallocate(file.get(), 0, 0, kSmallestFile)));
    address = {static_cast<std::uint32_t>(getpid()), static_cast<std::uint32_t>(file.get()), 0};
    fill_randomly({reinterpret_cast<Byte*>(&address.token), sizeof address.token});
    checked(pwrite(file.get(), &address.token, sizeof address.token, 0));
    return file;
}

Descriptor open_file(const SegmentAddress& address) {
    const std::string path = concat("/proc/", address.process, "/fd/", address.descriptor);
    // The numbers may have been reused, and merely opening a device can act on it.
    struct stat about {};
    if (stat(path.c_str(), &about) != 0)
        fail(path, ": ", std::strerror(errno));
    if (S_ISREG(about.st_mode) && about.st_nlink == 0) {
        Descriptor file(checked(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)));
        std::uint64_t token = 0;
        if (pread(file.get(), &token, sizeof token, 0) == sizeof token && token == address.token)
            return file;
    }
    fail(path, " is another file now");
}

ino_t namespace_id(const char* kind) {
    struct stat about {};
    return stat(concat("/proc/self/ns/", kind).c_str(), &about) == 0 ? about.st_ino : 0;
}

} // namespace

bool SegmentAddress::process_has_ended() const {
    return kill(static_cast<pid_t>(process), 0) != 0 && errno == ESRCH;
}

Mapping::Mapping(const Descriptor& file, Part part) {
    struct stat about {};
    checked(fstat(file.get(), &about));
    const auto file_size = static_cast<std::size_t>(about.st_size);
    if (file_size < kSmallestFile)
        fail("the segment is cut short");
    const std::size_t size = part == Part::queue ? kPoolOffset : file_size - kPoolOffset;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                       part == Part::queue ? 0 : kPoolOffset);
    if (start == MAP_FAILED)
        fail(std::strerror(errno));
    bytes_ = {static_cast<Byte*>(start), size};
    // A core dump would otherwise give memory to every unused slot, and write it out.
    (void)madvise(start, size, MADV_DONTDUMP);
}

Mapping::Mapping(const SegmentAddress& address, Part part) : Mapping(open_file(address), part) {}

Mapping::~Mapping() {
    munmap(bytes_.data(), bytes_.size());
}

QueueMemory& Mapping::queue() const {
    return *reinterpret_cast<QueueMemory*>(&bytes_[kQueueOffset]);
}

Segment::Segment()
    : file_(make_file(address_)), queue_(file_, Mapping::Part::queue),
      pool_(file_, Mapping::Part::pool) {
    open_file(address_); // it fails if /proc is missing, or is of another PID namespace
}

bool Segment::allocate(Bytes part) const {
    const off_t offset = static_cast<off_t>(kPoolOffset) + (part.data() - pool().data());
    return TEMP_FAILURE_RETRY(fallocate(file_.get(), 0, offset, static_cast<off_t>(part.size()))) ==
           0;
}

std::string memory_domain() {
    if (prctl(PR_GET_DUMPABLE) != 1 && geteuid() != 0)
        fail("this process is not dumpable, as after setuid, so no other may open its files");
    std::array<Byte, 16> numbers{};
    Writer out(numbers);
    for (const std::uint64_t number : std::array<std::uint64_t, 4>{
             namespace_id("pid"), namespace_id("user"), geteuid(), getegid()})
        out.put(static_cast<std::uint32_t>(number));
    return concat(text_of(numbers), short_boot_id());
}

} // namespace mpisecure
