// How a process's messages are protected, for a program that asks.
#pragma once

#include "crypto/provider.h"
#include "settings/settings.h"

namespace mpisecure {

// As doc/running.md gives it. Until MPI has started there is no provider, and no vote
// on the cipher.
inline std::string describe_protection(const Settings& settings, const Provider* provider) {
    const std::string_view cipher = provider != nullptr       ? name_of(provider->cipher())
                                    : settings.cipher_is_auto ? "auto"
                                                              : name_of(settings.cipher);
    return concat("cipher=", cipher, " scope=", settings.scope == Scope::all ? "all" : "network",
                  provider != nullptr ? concat(" provider=", provider->for_long_texts().name())
                                      : "");
}

} // namespace mpisecure
