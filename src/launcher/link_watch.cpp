#include "launcher/link_watch.h"

#include "base/descriptor.h"
#include "base/sockets.h"
#include "base/threads.h"

#include <fcntl.h>
#include <mutex>
#include <sys/stat.h>
#include <thread>
#include <vector>

namespace mpisecure {
namespace {

struct WatchedLink {
    int socket;
    ino_t inode;
    std::chrono::seconds timeout;
};

// False once there is no more to watch.
bool check(const WatchedLink& link) {
    // A copy, because Hydra may close the number and use it again meanwhile.
    const Descriptor socket(fcntl(link.socket, F_DUPFD_CLOEXEC, 0));
    struct stat about {};
    if (!socket)
        return errno == EMFILE;
    if (fstat(socket.get(), &about) != 0 || about.st_ino != link.inode)
        return false;
    if (is_silent(socket.get(), link.timeout))
        shutdown(socket.get(), SHUT_RDWR);
    return true;
}

// A thread, because Hydra may be blocked in a write.
class LinkWatch {
  public:
    LinkWatch() {
        start_thread([this] { run(); }).detach();
    }

    void add(const WatchedLink& link) {
        const std::scoped_lock lock(mutex_);
        links_.push_back(link);
    }

  private:
    [[noreturn]] void run() {
        for (;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
            const std::scoped_lock lock(mutex_);
            std::erase_if(links_, [](const WatchedLink& link) { return !check(link); });
        }
    }

    std::mutex mutex_;
    std::vector<WatchedLink> links_;
};

} // namespace

void watch_link(int socket, ino_t inode, std::chrono::seconds timeout) {
    if (!keep_alive(socket, timeout, 4))
        return;
    static auto* watch = new LinkWatch;
    watch->add({socket, inode, timeout});
}

} // namespace mpisecure
