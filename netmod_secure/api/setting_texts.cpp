#include "api/setting_texts.h"

#include "api/core.h"
#include "api/host.h"

#include <array>
#include <cstring>

namespace mpisecure {
namespace {

using Text = std::array<char, 256>;

Text text_from_environment(const SettingDefinition& definition) {
    const char* given = setting_from_environment(definition);
    std::string value = given != nullptr ? given : definition.default_value;
    Text text{};
    // Cut short with a mark, so that what is left cannot pass for a good value.
    if (value.size() >= text.size())
        value = value.substr(0, text.size() - 4) + "...";
    value.copy(text.data(), value.size());
    return text;
}

// Never destroyed: MPI_T may read them from an exit handler.
std::vector<Text>& texts() {
    static auto* all = [] {
        auto* made = new std::vector<Text>;
        for (const auto& definition : setting_definitions())
            made->push_back(text_from_environment(definition));
        return made;
    }();
    return *all;
}

} // namespace

const char* setting_text(const SettingDefinition& definition) {
    return texts().at(static_cast<std::size_t>(&definition - setting_definitions().data())).data();
}

} // namespace mpisecure

bool mpisecure_setting_at(size_t index, mpisecure_setting* setting) try {
    const auto definitions = mpisecure::setting_definitions();
    if (index >= definitions.size())
        return false;
    const auto& definition = definitions[index];
    auto& text = mpisecure::texts()[index];
    *setting = {definition.name, definition.default_value, definition.description, text.data(),
                text.size()};
    return true;
} catch (const std::exception& error) {
    mpisecure_host_fail(error.what());
}
