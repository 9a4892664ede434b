// How proxies on other hosts reach mpiexec, over IPv4 or IPv6.
#pragma once

#include "base/descriptor.h"
#include "launcher/words.h"

namespace mpisecure {

// For a proxy to try in turn, with commas between: this host's name, and then its addresses, since
// other hosts may not know the name. `listed` is what the job's host list calls this host.
std::string ways_to_this_host(const std::string& listed);
std::string address_of_interface(std::string_view name);

struct ControlPort {
    Descriptor socket;
    int number;
};
// On every address. `range` is LOW:HIGH, or null for any port.
ControlPort open_control_port(const char* range);

} // namespace mpisecure
