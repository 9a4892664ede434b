#include "tool/check_program.h"

#include "base/text.h"
#include "tool/elf_file.h"
#include "tool/json.h"
#include "tool/subprocess.h"

#include <dlfcn.h>
#include <filesystem>
#include <sys/auxv.h>

namespace mpisecure {
namespace {

struct Library {
    std::string name; // that it is asked for by
    std::string path; // empty if it is not found
};

// As mpiexec finds it, but a file in this folder needs no ./ before it.
std::string find_program(const std::string& name) {
    const char* variable = std::getenv("PATH");
    const bool search = variable != nullptr && name.find('/') == std::string::npos;
    for (std::string_view folders = search ? variable : ""; !folders.empty();)
        if (const auto path = std::filesystem::path(take_until(folders, ':')) / name;
            access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path))
            return std::filesystem::canonical(path);
    std::error_code problem;
    const auto path = std::filesystem::canonical(name, problem);
    if (problem)
        fail("cannot read ", name, ": ", problem.message());
    return path;
}

// This process's own, because the one that a program names could be anything.
std::string system_loader() {
    Dl_info loader{};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number
    if (dladdr(reinterpret_cast<void*>(getauxval(AT_BASE)), &loader) == 0)
        fail("cannot find the system's dynamic loader");
    return loader.dli_fname;
}

// In this mode the loader lists what it would load, and runs none of it.
std::vector<Library> libraries_of(const std::string& program) {
    const Outcome listing = capture({"env", "LD_TRACE_LOADED_OBJECTS=1", system_loader(), program});
    if (!listing.succeeded)
        fail("the dynamic loader refuses ", program, ": ", trimmed(listing.errors));
    std::vector<Library> libraries;
    for (std::string_view text = listing.output; !text.empty();) {
        std::string_view line = trimmed(take_until(text, '\n'));
        line = line.substr(0, line.rfind(" (0x"));
        constexpr std::string_view kArrow = " => ";
        if (const auto arrow = line.find(kArrow); arrow != std::string_view::npos) {
            const auto path = line.substr(arrow + kArrow.size());
            libraries.push_back(
                {std::string(line.substr(0, arrow)), std::string(path == "not found" ? "" : path)});
        } else if (line.find('/') != std::string_view::npos) {
            libraries.push_back({std::string(line), std::string(line)});
        }
    }
    return libraries;
}

// The name that ours has in its place, if any: these have MPICH's binary interface.
std::string our_file_for(const Library& library) {
    const auto name = std::filesystem::path(library.name).filename();
    return name == "libmpi.so.12" || name == "libmpich.so.12" ? MPISECURE_LIBDIR / name : "";
}

std::string remedy_for(const Library& library) {
    constexpr auto kRebuild = "with mpich-secure's mpicc, mpicxx or mpifort";
    const std::string ours = our_file_for(library);
    if (ours.empty())
        return concat("Build the program again, ", kRebuild, ".");
    return concat("Run `module load mpich-secure`. If it is loaded, the program's RPATH or an "
                  "LD_PRELOAD wins: give mpiexec `-genv LD_PRELOAD ",
                  shell_word(ours), "`, or build the program again ", kRebuild, ".");
}

Json examine(const std::string& program) {
    std::vector<Library> libraries = {{program, program}};
    if (ElfFile(program).needs_libraries())
        std::ranges::copy(libraries_of(program), std::back_inserter(libraries));
    Json report = {
        {"format", 1},
        {"program", program},
        {"verdict", "none"},
        {"library", nullptr},
        {"remedy", "If it loads MPI as it runs, as Python does, check that module's file."}};
    auto conclude = [&](const char* verdict, const Library& library) {
        report["verdict"] = verdict;
        report["library"] = library.path.empty() ? library.name : library.path;
        report["remedy"] = remedy_for(library);
    };
    for (const Library& library : libraries) {
        if (library.path.empty()) {
            if (library.name.starts_with("libmpi") && report["verdict"] == "none")
                conclude("missing", library);
            continue;
        }
        // A profiler defines MPI_Init too, but only a real library has this name.
        const ElfFile file(library.path);
        if (!file.defines("PMPI_Init"))
            continue;
        const bool ours = file.defines("MPII_Version_secure");
        // Of two with MPICH's interface, the first gets every call.
        if (report["verdict"] == "ours" && (ours || !our_file_for(library).empty()))
            continue;
        conclude(ours ? "ours" : "other", library);
        if (!ours)
            break;
        report["remedy"] = nullptr;
    }
    return report;
}

} // namespace

bool check_program(std::ostream& out, const std::string& program, bool as_json) {
    const Json report = examine(find_program(program));
    const Json& verdict = report["verdict"];
    const std::string library = shown(report["library"]);
    if (as_json)
        print_json(out, report);
    else if (verdict == "ours")
        out << program << " would load " << library << ", which is mpich-secure.\n";
    else if (verdict == "other")
        out << program << " would use the MPI in " << library
            << ", which is NOT mpich-secure and would not encrypt.\n";
    else if (verdict == "missing")
        out << program << " needs " << library << ", which is not found.\n";
    else
        out << program << " would load no MPI library as it starts.\n";
    if (!as_json && verdict != "ours")
        out << shown(report["remedy"]) << '\n';
    return verdict == "ours";
}

} // namespace mpisecure
