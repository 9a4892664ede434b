// How a process's messages are protected, for a program that asks.
#pragma once

#include "crypto/provider.h"
#include "settings/settings.h"

namespace mpisecure {

// As doc/checking.md gives it. Until MPI has started there is no provider.
inline std::string describe_protection(const Settings& settings, const Provider* provider) {
    return concat("cipher=", name_of(settings.cipher),
                  " scope=", settings.scope == Scope::all ? "all" : "network",
                  provider != nullptr ? concat(" provider=", provider->name()) : "");
}

} // namespace mpisecure
