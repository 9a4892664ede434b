#include "tool/check_cluster.h"

#include "base/text.h"
#include "crypto/cipher.h"
#include "tool/check_program.h"
#include "tool/check_traffic.h"
#include "tool/findings.h"
#include "tool/search_path.h"

#include <iomanip>
#include <set>
#include <sstream>

namespace mpisecure {
namespace {

constexpr const char* kCipherSetting = "MPIR_CVAR_CH4_SECURE_CIPHER";
constexpr const char* kSamePolicy = "Give every host the same policy file and settings.";

class Inspection {
  public:
    Inspection(const ClusterOptions& options, Findings& findings)
        : options_(options), findings_(findings) {}

    void run() {
        for (const std::string& warning : search_path_warnings())
            findings_.add("path", "", "warning", warning);
        launch();
        if (hosts_.empty())
            return;
        compare_versions();
        compare_policies();
        compare_keys();
        std::vector<std::string> names;
        for (const Host& host : hosts_)
            names.push_back(host.name);
        if (!options_.program.empty())
            examine_program(names);
        // One host is tested with two ranks of its own.
        if (names.size() == 1)
            names.push_back(names[0]);
        for (std::size_t other = 1; other < names.size(); ++other)
            measure_link({names[0], names[other]});
        if (options_.thorough && findings_.passed())
            check_traffic(findings_, options_.jobs, names, options_.seconds);
        else if (options_.thorough)
            findings_.add("traffic", "", "warning", "not run, because of the failures above");
    }

  private:
    struct Host {
        std::string name;
        Json info;
    };
    using Pair = std::array<std::string, 2>;

    void launch() {
        auto answers = options_.jobs.ask_each(options_.hosts, {"info"});
        for (std::size_t at = 0; at < answers.size(); ++at) {
            const std::string& name = options_.hosts[at];
            auto& [info, outcome] = answers[at];
            if (!info.contains("settings")) {
                findings_.add("launch", name, "failed", cause_of(outcome), launch_remedy(outcome));
                continue;
            }
            findings_.add("launch", name, "ok",
                          concat(shown(info["cipher"]), " by ", shown(info["provider"])));
            for (const Json& warning : info["warnings"])
                findings_.add("host", name, "warning", shown(warning));
            hosts_.push_back({name, std::move(info)});
        }
    }

    void examine_program(std::span<const std::string> names) {
        for (Json& report : examine_on_hosts(options_.jobs, names, options_.program)) {
            const bool ours = report["verdict"] == "ours";
            Json& check = findings_.add("program", report["host"], ours ? "ok" : "failed",
                                        report["detail"], ours ? "" : shown(report["remedy"]));
            for (const char* field : {"verdict", "library", "missing_functions"})
                check[field] = report[field];
        }
    }

    // True if every host has what the first has.
    template <class Describe>
    bool compare(const char* check, Describe describe, const char* result, const char* remedy) {
        bool alike = true;
        const std::string expected = describe(hosts_[0].info);
        for (Host& host : hosts_) {
            if (const std::string found = describe(host.info); found != expected) {
                findings_.add(check, host.name, result,
                              concat(found, ", but ", hosts_[0].name, " has ", expected), remedy);
                alike = false;
            }
        }
        return alike;
    }

    void compare_versions() {
        auto release = [](Json& info) { return concat("mpich-secure ", shown(info["version"])); };
        auto ucx = [](Json& info) { return concat("UCX ", shown(info["ucx_version"])); };
        // With auto, hosts that would take different ciphers by themselves agree on one.
        auto cipher = [](Json& info) {
            const Json& setting = info["settings"][kCipherSetting]["value"];
            return shown(setting == "auto" ? setting : info["cipher"]);
        };
        const bool one_release =
            compare("versions", release, "failed", "Install one release on every host.");
        if (compare("versions", ucx, "warning", "Install one release of UCX on every host.") &&
            one_release)
            findings_.add("versions", "", "ok",
                          release(hosts_[0].info) + ", " + ucx(hosts_[0].info));
        compare("cipher", cipher, "failed", kSamePolicy);
    }

    void compare_policies() {
        std::set<std::string> pinned;
        for (Host& host : hosts_)
            for (const auto& [name, setting] : host.info["settings"].items())
                if (setting.value("pinned", false))
                    pinned.insert(name);
        bool alike = true;
        for (const std::string& name : pinned) {
            auto pin = [&](Json& info) {
                Json& setting = info["settings"][name];
                return setting["pinned"] == true
                           ? concat("a policy with ", name, " = ", shown(setting["value"]))
                           : concat("no policy for ", name);
            };
            alike = compare("policy", pin, "failed", kSamePolicy) && alike;
        }
        if (alike)
            findings_.add("policy", "", "ok",
                          pinned.empty() ? "no host pins a setting"
                                         : "every host pins " + joined(pinned, ", "));
    }

    void compare_keys() {
        auto key = [](Json& info) {
            const Json& fingerprint = info["key_file"]["fingerprint"];
            return fingerprint.is_null()
                       ? "no usable key file"
                       : concat("a key file with the fingerprint ", shown(fingerprint));
        };
        if (compare("keys", key, "failed", "Copy one key file to every host, with `scp -p`."))
            findings_.add("keys", "", "ok",
                          concat("each host has ", key(hosts_[0].info),
                                 hosts_[0].info["key_file"]["fingerprint"].is_null()
                                     ? "; ssh and MUNGE need none"
                                     : ""));
    }

    // Empty figures if it failed.
    [[nodiscard]] std::pair<Outcome, Json> measure(const Pair& pair, const char* setting,
                                                   const char* value) const {
        const Outcome outcome =
            options_.jobs.run(pair, {"-env", setting, value, MPISECURE_MEASURE, "0.1", "latency",
                                     "8", "bandwidth", "4194304"});
        Json figures = Json::object();
        for (std::string_view rest = outcome.output; !rest.empty();)
            if (const Json line = Json::parse(take_until(rest, '\n'), nullptr, false);
                line.contains("test"))
                figures.update(line);
        if (!outcome.succeeded || !figures.contains("gb_per_s"))
            return {outcome, Json::object()};
        return {outcome, {{"p50_us", figures["p50_us"]}, {"gb_per_s", figures["gb_per_s"]}}};
    }

    void measure_link(const Pair& pair) {
        const std::string where = joined(pair, ",");
        const auto [outcome, figures] = measure(pair, "MPIR_CVAR_CH4_SECURE_VERBOSE", "yes");
        constexpr std::string_view kBefore = "sending to rank 1 ";
        const auto start = outcome.errors.find(kBefore);
        if (figures.empty() || start == std::string::npos) {
            findings_.add("link", where, "failed", cause_of(outcome), link_remedy(outcome));
            return;
        }
        std::string_view rest = std::string_view(outcome.errors).substr(start + kBefore.size());
        const std::string_view way = take_until(rest, '\n');
        std::ostringstream detail;
        detail << std::fixed << std::setprecision(2) << way << ", "
               << figures["p50_us"].get<double>() << " us at 8 B, "
               << figures["gb_per_s"].get<double>() << " GB/s at 4 MiB";
        Json& check = findings_.add("link", where, "ok", detail.str());
        check.update(figures);
        if (way.starts_with("with "))
            check["other_cipher"] = try_other_cipher(pair, way, figures);
    }

    Json try_other_cipher(const Pair& pair, std::string_view way, const Json& own) {
        const bool uses_aes = way.find(name_of(Cipher::aes256gcm)) != std::string_view::npos;
        const char* value = uses_aes ? "chacha20poly1305" : "aes256gcm";
        const std::string_view name =
            name_of(uses_aes ? Cipher::chacha20poly1305 : Cipher::aes256gcm);
        auto [outcome, other] = measure(pair, kCipherSetting, value);
        std::ostringstream text;
        text << std::fixed << std::setprecision(2) << name;
        if (other.empty()) {
            text << " was not measured: " << cause_of(outcome);
        } else {
            auto ratio = [&own](const Json& figures, const char* figure) {
                return figures[figure].get<double>() / own[figure].get<double>();
            };
            other["latency_ratio"] = ratio(other, "p50_us");
            other["bandwidth_ratio"] = ratio(other, "gb_per_s");
            text << " would give " << ratio(other, "gb_per_s") << " times the bandwidth and "
                 << ratio(other, "p50_us") << " times the latency (" << kCipherSetting << '='
                 << value << ')';
        }
        findings_.remark(text.str());
        other.update({{"cipher", name}, {"detail", text.str()}});
        return other;
    }

    const ClusterOptions& options_;
    Findings& findings_;
    std::vector<Host> hosts_; // that a job started on
};

} // namespace

bool check_cluster(std::ostream& out, const ClusterOptions& options, bool as_json) {
    Findings findings(as_json ? nullptr : &out);
    Inspection(options, findings).run();
    if (as_json)
        print_json(out, findings.report());
    else if (!findings.passed())
        out << "The cluster is NOT ready.\n";
    else
        out << "The cluster is ready.\n"
            << (findings.has_warnings() ? "Read the warnings above.\n" : "");
    return findings.passed();
}

} // namespace mpisecure
