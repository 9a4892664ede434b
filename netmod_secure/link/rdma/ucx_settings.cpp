#include "link/rdma/ucx_settings.h"

#include "base/io.h"
#include "base/text.h"
#include "config.h"

#include <fcntl.h>

namespace mpisecure {
namespace {

constexpr std::size_t kLongestConfiguration = 256 * kKiB;

} // namespace

UcxSettings UcxSettings::installed() {
    std::vector<std::string> files = {"/etc/ucx/ucx.conf"};
    // Beside the library, the place depends on its release.
    if (const std::string_view folder = UCX_FOLDER; !folder.empty())
        for (const char* place : {"../etc/ucx.conf", "../etc/ucx/ucx.conf"})
            files.push_back(concat(folder, place));
    for (const std::string_view folder : {variable("HOME"), variable("UCX_CONFIG_DIR"), {"."}})
        if (!folder.empty())
            files.push_back(concat(folder, "/ucx.conf"));
    return UcxSettings(files);
}

UcxSettings::UcxSettings(const std::vector<std::string>& files) {
    for (const std::string& name : files) {
        const Descriptor file(open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
        if (!file)
            continue;
        try {
            std::vector<Byte> buffer(kLongestConfiguration + 1);
            const ConstBytes text = read_up_to(file.get(), buffer);
            if (text.size() > kLongestConfiguration)
                fail("it is larger than 256K");
            read(text_of(text));
        } catch (const Error& error) {
            fail("cannot read ", name, ": ", error.what());
        }
    }
}

// A section that begins with a condition, such as "CPU model=Grace", tunes UCX for one kind of
// machine. Nothing that we use belongs there.
void UcxSettings::read(std::string_view text) {
    bool has_condition = false;
    for (const std::string& whole : lines_of(text)) {
        std::string_view line = std::string_view(whole).substr(0, whole.find(';'));
        const std::size_t separator = line.find_first_of("=:");
        const std::string_view name = trimmed(line.substr(0, separator));
        if (line.starts_with('['))
            has_condition = false;
        else if (separator != std::string_view::npos && !name.starts_with("UCX_"))
            has_condition |= name.starts_with("CPU ") || name == "Product name";
        else if (separator != std::string_view::npos && !has_condition)
            from_files_[std::string(name)] = trimmed(line.substr(separator + 1));
    }
}

std::optional<UcxSettings::Found>
UcxSettings::find(std::string_view name, std::initializer_list<const char*> families) const {
    for (const char* family : families) {
        const std::string whole = concat("UCX_", family, name);
        if (const char* value = std::getenv(whole.c_str()))
            return Found{whole, std::string(trimmed(value))};
        if (const auto found = from_files_.find(whole); found != from_files_.end())
            return Found{whole, found->second};
    }
    return std::nullopt;
}

std::string UcxSettings::value_of(std::string_view name) const {
    return find(name, {""}).value_or(Found()).value;
}

} // namespace mpisecure
