#include "launcher/descriptor_limit.h"

#include "base/io.h"

#include <fcntl.h>
#include <filesystem>
#include <optional>
#include <sys/resource.h>

namespace mpisecure {
namespace {

std::optional<rlimit> inherited_limit;

std::size_t count_open_descriptors() {
    std::error_code error;
    std::size_t count = 0;
    for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
         entry.increment(error))
        ++count;
    return count;
}

} // namespace

void prepare_descriptors() {
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        if (fcntl(standard, F_GETFD) < 0)
            checked(open("/dev/null", O_RDWR));
    rlimit limit{};
    checked(getrlimit(RLIMIT_NOFILE, &limit));
    inherited_limit = limit;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void restore_descriptor_limit() {
    if (inherited_limit)
        setrlimit(RLIMIT_NOFILE, &*inherited_limit);
}

void require_descriptors(std::size_t more, std::string_view user) {
    constexpr std::size_t kSpare = 16; // for the pipes of a child that is starting, and the like
    const std::size_t needed = count_open_descriptors() + more + kSpare;
    rlimit limit{};
    checked(getrlimit(RLIMIT_NOFILE, &limit));
    if (needed > limit.rlim_cur)
        fail(user, " needs ", needed, " open files, but the hard limit is ", limit.rlim_cur,
             ". Have `ulimit -Hn` raised to at least ", needed);
}

} // namespace mpisecure
