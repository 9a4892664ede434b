// The settings that a site gives UCX. They describe its fabric, so our own links follow them too,
// without loading UCX.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mpisecure {

class UcxSettings {
  public:
    // From the environment, and else from ucx.conf in the places where UCX looks.
    static UcxSettings installed();
    // Later files override earlier ones. One that cannot be read is left out, as by UCX.
    explicit UcxSettings(const std::vector<std::string>& files);

    struct Found {
        std::string name;
        std::string value;
    };
    // UCX takes a transport's setting under the name of each family that the transport belongs to.
    // `families` are such as "UD_", with the one that overrides the others first.
    [[nodiscard]] std::optional<Found> find(std::string_view name,
                                            std::initializer_list<const char*> families) const;
    // Of a setting that has no family. Empty if it is not set.
    [[nodiscard]] std::string value_of(std::string_view name) const;

  private:
    void read(std::string_view text);

    std::map<std::string, std::string> from_files_;
};

} // namespace mpisecure
