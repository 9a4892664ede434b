#include "trail.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

namespace model {
namespace {

constexpr int calls_kept = 6;

// Text, padded with zero bytes.
using Line = char[4096];

struct Trail {
    Line settings;
    Line step;
    Line calls[most_threads + 1][calls_kept];
};

Trail* trail;

struct Position {
    int thread = 0;
    long calls = 0;
    bool keep = false;
    std::string call;
};

thread_local Position position;

void write_line(Line& line, const std::string& text) {
    const size_t old_size = std::strlen(line);
    const size_t size = std::min(text.size(), sizeof line - 2);
    std::memset(line, 0, old_size);
    std::memcpy(line, text.data(), size);
    line[size] = '\n';
}

std::string text_of(const Shown& argument) {
    if (argument.text != nullptr)
        return *argument.text;
    if (argument.list != nullptr)
        return listed(*argument.list);
    if (argument.is_address)
        return argument.address == nullptr        ? "NULL"
               : argument.address == MPI_IN_PLACE ? "MPI_IN_PLACE"
                                                  : "&";
    if (argument.number == MPI_INFO_NULL)
        return "MPI_INFO_NULL";
    // MPICH's handles are ints with a high bit set.
    const bool handle =
        std::abs(argument.number) >> 26 != 0 && std::abs(argument.number) >> 31 == 0;
    return handle ? "handle " + std::to_string(argument.number & 0xffff)
                  : std::to_string(argument.number);
}

} // namespace

void open_trail(const std::string& path) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    void* memory = MAP_FAILED;
    if (file >= 0 && ftruncate(file, sizeof(Trail)) == 0)
        memory = mmap(nullptr, sizeof(Trail), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        fail("cannot map " + path + ": " + std::strerror(errno));
    close(file);
    trail = static_cast<Trail*>(memory);
}

void note_settings(const std::string& settings) {
    write_line(trail->settings, "settings" + settings);
}

void note_step(long step, const std::string& kind) {
    write_line(trail->step, "step " + std::to_string(step) + " " + kind);
    for (auto& thread : trail->calls)
        for (Line& line : thread)
            std::memset(line, 0, std::strlen(line));
    position = {};
}

void note_thread(int thread) {
    position.thread = thread;
}

std::string listed(const std::vector<int>& numbers) {
    std::string text;
    for (const int number : numbers)
        text += (text.empty() ? "" : " ") + std::to_string(number);
    return "[" + text + "]";
}

void note_call(bool keep, const char* function, std::initializer_list<Shown> arguments) {
    std::string text = function;
    const char* separator = "(";
    for (const Shown& argument : arguments) {
        text.append(separator).append(text_of(argument));
        separator = ", ";
    }
    text += ')';
    if (text == position.call)
        return; // a loop that polls
    position.calls += position.keep ? 1 : 0;
    position.keep = keep;
    position.call = text;
    write_line(trail->calls[position.thread][position.calls % calls_kept],
               "call " + std::to_string(position.thread) + " " + std::to_string(position.calls) +
                   " " + text);
}

std::string latest_call() {
    return position.call;
}

void fail(const std::string& what) {
    const char* rank = std::getenv("PMI_RANK");
    (void)std::fprintf(stderr, "rank %s: %s\n", rank != nullptr ? rank : "0", what.c_str());
    _exit(1);
}

void require_equal(long found, long expected, const char* what, const std::string& call) {
    if (found != expected)
        fail(what + (" is " + std::to_string(found)) + ", not " + std::to_string(expected) +
             ", after " + (call.empty() ? position.call : call));
}

void require_success(int error) {
    if (error == MPI_SUCCESS)
        return;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, text, &length);
    fail(position.call + " failed: " + text);
}

} // namespace model
