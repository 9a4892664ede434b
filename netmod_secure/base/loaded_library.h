// A library that only some jobs need, so that other hosts and containers need not have it.
#pragma once

#include "base/error.h"

#include <cstring>
#include <dlfcn.h>

namespace mpisecure {

// It is never unloaded.
class LoadedLibrary {
  public:
    // Wherever the loader finds it, or else in the folder that it had when we were built.
    LoadedLibrary(const char* name, const char* folder) : handle_(open(name)) {
        if (handle_ == nullptr && *folder != '\0')
            handle_ = open(concat(folder, name).c_str());
        if (handle_ == nullptr)
            fail("cannot load ", name, ": ", dlerror());
    }

    template <class Function>
    Function* find(const char* name) const {
        void* address = dlsym(handle_, name);
        if (address == nullptr)
            fail(dlerror());
        return reinterpret_cast<Function*>(address);
    }

  private:
    // Global, because its own plugins may expect its symbols.
    static void* open(const char* name) { return dlopen(name, RTLD_NOW | RTLD_GLOBAL); }

    void* handle_;
};

} // namespace mpisecure

// The function of that name, with the type that its header gives it.
#define MPISECURE_FIND(library, name) (library).find<decltype(::name)>(#name)
