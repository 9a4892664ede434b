#include "launcher/trace.h"

#include "base/text.h"
#include "launcher/launcher.h"

#include <cstdarg>
#include <cstdio>
#include <optional>
#include <utility>

namespace mpisecure {
namespace {

bool traces_hidden = false;
std::optional<std::string> first_cause; // empty for one that would tell a user nothing

} // namespace

void hide_hydra_traces(bool hidden) {
    traces_hidden = hidden;
}

void note_cause(std::string cause) {
    if (!first_cause)
        first_cause = std::move(cause);
}

std::string take_cause(std::string otherwise) {
    std::string cause = std::exchange(first_cause, std::nullopt).value_or("");
    return cause.empty() ? std::move(otherwise) : std::move(cause);
}

} // namespace mpisecure

// NOLINTNEXTLINE(cert-dcl50-cpp): Hydra's macros call it
void mpisecure_launcher_trace(const char* who, const char* function, const char* file, int line,
                              const char* format, ...) {
    using namespace mpisecure;
    std::array<char, 1024> text{};
    va_list values;
    va_start(values, format);
    (void)std::vsnprintf(text.data(), text.size(), format, values);
    va_end(values);
    const std::string cause(trimmed(text.data()));
    note_cause(cause.starts_with("assert (") ? "" : cause);
    if (!traces_hidden)
        (void)std::fprintf(stderr, "[%s] %s (%s:%d): %s\n", who != nullptr ? who : "", function,
                           file, line, cause.c_str());
}
