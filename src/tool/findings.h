// What `mpisecure check` has found out about a cluster.
#pragma once

#include "tool/json.h"

#include <iomanip>

namespace mpisecure {

class Findings {
  public:
    // Each is printed there as it comes, unless that is null.
    explicit Findings(std::ostream* progress) : progress_(progress) {}

    // The result is ok, warning or failed. The entry lasts until the next is added.
    Json& add(const char* check, const std::string& where, std::string_view result,
              const std::string& detail, const std::string& remedy = "") {
        passed_ = passed_ && result != "failed";
        has_warnings_ = has_warnings_ || result == "warning";
        if (progress_ != nullptr)
            *progress_ << std::left << std::setw(kResultWidth) << result << std::setw(kCheckWidth)
                       << check << where << (where.empty() ? "" : ": ") << detail << std::endl;
        if (!remedy.empty())
            remark(remedy);
        return checks_.emplace_back(Json{{"check", check},
                                         {"where", where},
                                         {"result", result},
                                         {"detail", detail},
                                         {"remedy", remedy.empty() ? Json() : Json(remedy)}});
    }

    // A line under the last one, for people only.
    void remark(const std::string& text) {
        if (progress_ != nullptr)
            *progress_ << std::setw(kResultWidth + kCheckWidth) << "" << text << std::endl;
    }

    [[nodiscard]] bool passed() const { return passed_; }
    [[nodiscard]] bool has_warnings() const { return has_warnings_; }
    [[nodiscard]] Json report() const {
        return {{"format", 1}, {"passed", passed_}, {"checks", checks_}};
    }

  private:
    static constexpr int kResultWidth = 9;
    static constexpr int kCheckWidth = 10;

    std::ostream* progress_;
    Json checks_ = Json::array();
    bool passed_ = true;
    bool has_warnings_ = false;
};

} // namespace mpisecure
