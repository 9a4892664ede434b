#pragma once

#include <stdexcept>
#include <string>
#include <type_traits>

namespace mpisecure {

// Every error in the core is final. The C entry points catch it and end the job.
class Error : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
    std::string text;
    auto append = [&text]<class Part>(const Part& part) {
        if constexpr (std::is_integral_v<Part>)
            text += std::to_string(part);
        else
            text += part;
    };
    (append(parts), ...);
    return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
    throw Error(concat(parts...));
}

} // namespace mpisecure
