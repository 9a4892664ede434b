#include "tool/check_program.h"

#include "base/text.h"
#include "tool/elf_file.h"
#include "tool/json.h"
#include "tool/loader.h"

namespace mpisecure {
namespace {

// As mpiexec finds it, but a file in this folder needs no ./ before it.
std::string find_program(const std::string& name) {
    const char* variable = std::getenv("PATH");
    const bool search = variable != nullptr && name.find('/') == std::string::npos;
    for (std::string_view folders = search ? variable : ""; !folders.empty();)
        if (const auto path = std::filesystem::path(take_until(folders, ':')) / name;
            access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path))
            return std::filesystem::absolute(path);
    return std::filesystem::absolute(name);
}

// The name that ours has in its place, if any: these have MPICH's binary interface.
std::string our_file_for(const Library& library) {
    const auto name = std::filesystem::path(library.name).filename();
    return name == "libmpi.so.12" || name == "libmpich.so.12" ? MPISECURE_LIBDIR / name : "";
}

std::string remedy_for(const Library& library) {
    constexpr auto kRebuild = "with mpich-secure's mpicc, mpicxx or mpifort";
    const std::string ours = our_file_for(library);
    if (library.path.empty())
        return concat(
            "Run `module load mpich-secure`, and load the program's other modules. If it is "
            "another MPI's library, build the program again, ",
            kRebuild, ".");
    if (ours.empty())
        return concat("Build the program again, ", kRebuild, ".");
    return concat("Run `module load mpich-secure`. If it is loaded, the program's RPATH or an "
                  "LD_PRELOAD wins: give mpiexec `-genv LD_PRELOAD ",
                  shell_word(ours), "`, or build the program again ", kRebuild, ".");
}

Json examine(const std::string& program) {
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
    for (const Library& library : libraries_of(program)) {
        if (library.path.empty()) {
            if (report["verdict"] == "none")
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
