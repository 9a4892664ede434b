// Each rank keeps its step and its latest MPI calls in a mapped file, which `run` prints if the
// job fails. Unlike a signal handler, that also works when the library aborts or mpiexec kills.
#pragma once

#include <string>
#include <vector>

namespace model {

constexpr int most_threads = 4;

void open_trail(const std::string& path);
void note_settings(const std::string& settings);
void note_step(long step, const std::string& kind);
// Gives the calling thread its own lines. The main thread is 0, the others 1 to most_threads.
void note_thread(int thread);

// The calling thread's latest call, with its arguments.
std::string latest_call();

[[noreturn]] void fail(const std::string& what);
void require_equal(long found, long expected, const char* what, const std::string& call = "");

// An argument as it is printed.
struct Shown {
    Shown(long value) : number(value) {}
    Shown(const void* value) : address(value), is_address(true) {}
    Shown(std::nullptr_t) : is_address(true) {}
    template <class T>
    requires requires(T object) { object.shown(); }
    Shown(const T& object) : Shown(object.shown()) {}
    Shown(const std::string& value) : text(&value) {}
    Shown(const std::vector<int>& value) : list(&value) {}

    long number = 0;
    const void* address = nullptr;
    bool is_address = false;
    const std::string* text = nullptr;
    const std::vector<int>* list = nullptr;
};

std::string listed(const std::vector<int>& numbers);
void note_call(bool keep, const char* function, std::initializer_list<Shown> arguments);
void require_success(int error);

template <class Function, class... Arguments>
void call(bool keep, const char* name, Function* function, const Arguments&... arguments) {
    note_call(keep, name, {Shown(arguments)...});
    require_success(function(arguments...));
}

} // namespace model

#define CALL(function, ...) model::call(true, #function, function, __VA_ARGS__)
// For a call that only prepares or asks. The next call takes its place in the trail.
#define QUIET(function, ...) model::call(false, #function, function, __VA_ARGS__)
// CALL or QUIET, of the function or of its large-count form.
#define SIZED(how, large, function, ...)                                                           \
    ((large) ? how(function##_c, __VA_ARGS__) : how(function, __VA_ARGS__))
