#include "link/steering.h"

#include "base/text.h"

namespace mpisecure {

NameFilter::NameFilter(std::string_view list) {
    list = trimmed(list);
    if (list.empty())
        return;
    excludes_ = list.starts_with('^');
    list.remove_prefix(excludes_ ? 1 : 0);
    while (!list.empty())
        if (const std::string_view name = trimmed(take_until(list, ',')); !name.empty())
            names_.emplace_back(name);
    if (!excludes_ && std::ranges::count(names_, "all") != 0)
        *this = NameFilter("");
}

// UCX takes a name with a backslash before it as no alias.
bool NameFilter::allows_any(std::initializer_list<std::string_view> aliases) const {
    return excludes_ != std::ranges::any_of(names_, [=](std::string_view name) {
               return std::ranges::count(aliases, name.substr(name.starts_with('\\') ? 1 : 0)) != 0;
           });
}

Steering Steering::from_environment() {
    return {variable("UCX_TLS"), variable("UCX_NET_DEVICES")};
}

bool Steering::allows(std::string_view transport) const {
    const std::string_view family = transport.substr(0, transport.find('_'));
    if (family == "posix" || family == "sysv" || family == "xpmem")
        return transports_.allows_any({transport, "sm", "shm", "mm"});
    if (family != "rc" && family != "ud" && family != "dc" && family != "srd")
        return transports_.allows_any({transport, family});
    return transports_.allows_any(
        {transport, family, concat(family, transport.ends_with("_mlx5") ? "_x" : "_v"), "ib"});
}

// Each of the three carries messages by itself. cma and knem do not.
bool Steering::allows_shared_memory() const {
    return allows("posix") || allows("sysv") || (!transports_.excludes() && allows("xpmem"));
}

bool Steering::allows_connectionless() const {
    return allows("ud_verbs") || allows("ud_mlx5") || allows("dc_mlx5") || allows("srd");
}

} // namespace mpisecure
