// Settings that the administrator has pinned for every user.
#pragma once

#include "settings/settings.h"

#include <map>

namespace mpisecure {

class Policy {
  public:
    // The installation's. With no file, nothing is pinned.
    static Policy installed();
    static Policy load(const std::string& path);
    // Fails with the path and the line.
    static Policy parse(std::string_view text, const std::string& path);

    // Null unless the setting is pinned.
    [[nodiscard]] const char* pinned(const SettingDefinition& definition) const;

    // The user's settings under this policy, which fail where they conflict with it.
    [[nodiscard]] SettingSource over(const SettingSource& user) const;

    // A yes-or-no setting from the environment, under this policy, whatever the others hold.
    [[nodiscard]] bool is_on(std::string_view name) const;

  private:
    void pin(std::string_view line);

    std::string path_;
    std::map<std::string, std::string, std::less<>> values_; // in their usual spelling
};

} // namespace mpisecure
