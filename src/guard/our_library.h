#pragma once

/* The path of our library in place of one with MPICH's binary interface, or else null. The name
 * is a file's name, or its path. Only for a caller that holds the loader's lock. */
const char* guard_our_library_for(const char* name);
