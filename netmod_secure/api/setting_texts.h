#pragma once

#include "settings/settings.h"

namespace mpisecure {

// The text of a setting: from the environment, unless MPI_T has since written it.
const char* setting_text(const SettingDefinition& definition);

} // namespace mpisecure
