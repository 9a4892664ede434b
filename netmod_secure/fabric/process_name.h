// Shared memory reports no errors, so the process at its other end is watched instead.
#pragma once

#include "base/text.h"

#include <charconv>
#include <csignal>
#include <sys/stat.h>
#include <unistd.h>

namespace mpisecure {

// This one's: the inode of its PID namespace, a colon and its id.
inline std::string process_name() {
    struct stat about {};
    return stat("/proc/self/ns/pid", &about) == 0 ? concat(about.st_ino, ":", getpid()) : "";
}

// For a process on this host. Zero if it cannot be seen from here.
inline pid_t process_id(std::string_view name, std::string_view own_name) {
    pid_t id = 0;
    if (take_until(name, ':') == take_until(own_name, ':'))
        std::from_chars(name.begin(), name.end(), id);
    return std::max(id, 0);
}

inline bool has_ended(pid_t id) {
    return id != 0 && kill(id, 0) != 0 && errno == ESRCH;
}

} // namespace mpisecure
