#pragma once

#include <span>
#include <string_view>

namespace mpisecure::rdma {

struct Redirection {
    std::string_view function;
    void* replacement;
};

// From now on, each loaded library whose file's name begins so calls the replacements. No other
// code is touched, and it does not matter how or when we were loaded. Fails with the cause.
void redirect_imports(std::string_view start_of_name, std::span<const Redirection> redirections);

} // namespace mpisecure::rdma
