/* A program or library that the loader has mapped, and not yet relocated or run. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Whether it exports that symbol. */
bool guard_exports(const struct link_map* object, const char* name);

/* The bytes of static thread-local storage that a library needs, when that program loads it. */
size_t guard_static_tls_of(const struct link_map* library, const struct link_map* program);
