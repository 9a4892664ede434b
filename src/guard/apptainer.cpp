#include "guard/apptainer.h"

#include "config.h"
#include "guard/audit_list.h"
#include "guard/questions.h"
#include "inspect/loader.h"
#include "keys/job_secret.h"
#include "keys/key_file.h"
#include "keys/scheduler.h"
#include "keys/secret_exchange.h"
#include "keys/slurm_conf.h"
#include "settings/policy.h"

#include <dlfcn.h>
#include <fstream>
#include <link.h>
#include <sys/utsname.h>

namespace mpisecure {
namespace {

namespace fs = std::filesystem;

// Apptainer would only warn, and run the program without the guard.
void refuse_if_binds_are_ignored(const fs::path& program) {
    const std::string name = program.filename();
    const fs::path file = fs::path("etc") / name / (name + ".conf");
    const fs::path beside = program.parent_path().parent_path() / file;
    const fs::path path = fs::exists(beside) ? beside : "/" / file;
    std::ifstream lines(path);
    for (std::string line; std::getline(lines, line);)
        if (std::string_view value = line;
            trimmed(take_until(value, '=')) == "user bind control" && trimmed(value) == "no")
            fail(path.string(), " forbids binds");
}

// Of a library that ours opens only when a job needs it. Empty if this host lacks it.
std::string path_of_optional(const char* name, const char* folder) {
    void* library = dlopen(name, RTLD_LAZY);
    if (library == nullptr)
        library = dlopen(concat(folder, name).c_str(), RTLD_LAZY);
    const link_map* loaded = nullptr;
    return library != nullptr && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name
                                                                                : "";
}

std::vector<fs::path> library_folders() {
    std::vector<std::string> files = {MPISECURE_LIBDIR "/libmpi.so.12",
                                      MPISECURE_LIBDIR "/libmpifort.so.12",
                                      path_of_optional("libuct.so.0", UCX_FOLDER)};
#ifdef HAVE_MUNGE
    files.push_back(path_of_optional("libmunge.so.2", MUNGE_FOLDER));
#endif
#ifdef HAVE_PMIX
    if (started_with_pmix())
        files.push_back(path_of_optional("libpmix.so.2", PMIX_FOLDER));
#endif
    std::vector<fs::path> folders;
    for (const std::string& file : files)
        for (const Library& library :
             fs::exists(file) ? libraries_of(file) : std::vector<Library>())
            if (fs::exists(library.path))
                if (const fs::path folder = fs::canonical(library.path).parent_path();
                    std::ranges::find(folders, folder) == folders.end())
                    folders.push_back(folder);
    if (folders.size() > std::string_view(HOST_FOLDER_NAMES).size())
        fail("our libraries lie in too many folders");
    return folders;
}

// Only the source of the job's secret that this rank would use outside the container.
std::vector<std::string> paths_for_secret() {
    if (!variable(kSecretVariable).empty())
        return {};
    const Settings settings = read_settings(Policy::installed().over(setting_from_environment));
    std::string why_not;
    if (const std::optional<Munge> munge = munge_for_job(settings.key_file, why_not))
        return {slurm_conf_path(), munge->socket()};
    return {key_file_path(settings.key_file)};
}

std::string bind_of(const std::string& outside, const std::string& inside,
                    const char* access = "ro") {
    if (outside.find_first_of(",:") != std::string::npos)
        fail("a path with a comma or a colon cannot be bound: ", outside);
    return concat(outside, ":", inside, ":", access);
}

std::vector<std::string> binds() {
    const std::string loader = fs::canonical(system_loader());
    std::vector<std::string> binds = {bind_of(loader, HOST_LOADER)};
    // musl's loader knows no LD_AUDIT. In its place, the host's lets the guard stop such a program.
    if (utsname system{}; is_one_of_several_ranks() && uname(&system) == 0)
        binds.push_back(bind_of(loader, concat(MUSL_LOADER, system.machine, ".so.1")));
    const char* name = HOST_FOLDER_NAMES;
    for (const fs::path& folder : library_folders())
        binds.push_back(bind_of(folder, std::string(FROM_HOST) + *name++));
    // Not the whole prefix: that could be /usr/local, and hide the image's.
    std::vector<std::string> same = paths_for_secret();
    same.insert(same.end(), {fs::path(kGuardPath).parent_path(),
                             fs::path(MPISECURE_REFEREE).parent_path(), MPISECURE_POLICY});
    // That is often a link, and --contain leaves it out.
    std::error_code unknown;
    same.emplace_back("/dev/log");
    if (fs::is_symlink("/dev/log", unknown))
        same.push_back(fs::canonical("/dev/log", unknown));
    for (const std::string& path : same)
        if (fs::exists(path, unknown))
            binds.push_back(bind_of(fs::absolute(path), fs::absolute(path)));
    if (const std::string folder(variable("PMIX_SERVER_TMPDIR"));
        started_with_pmix() && fs::exists(folder, unknown))
        binds.push_back(bind_of(folder, folder, "rw"));
    return binds;
}

// Singularity reads only the second name. Apptainer reads both, and warns if they differ.
void put_first(std::vector<std::string>& changes, const std::string& name, std::string ours,
               const char* separator) {
    std::string theirs(variable(("APPTAINER" + name).c_str()));
    if (theirs.empty())
        theirs = variable(("SINGULARITY" + name).c_str());
    if (!theirs.empty())
        ours += separator + theirs;
    for (const char* prefix : {"APPTAINER", "SINGULARITY"})
        changes.push_back(concat(prefix, name, "=", ours));
}

} // namespace

std::vector<std::string> variables_for_apptainer(const fs::path& program) {
    refuse_if_binds_are_ignored(program);
    std::vector<std::string> changes = {"LD_AUDIT"};
    put_first(changes, "_BIND", joined(binds(), ","), ",");
    put_first(changes, "ENV_LD_AUDIT", kGuardPath, ":");
    return changes;
}

} // namespace mpisecure
