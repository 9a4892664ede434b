#include "tool/check_cluster.h"

#include "base/text.h"
#include "crypto/cipher.h"
#include "tool/check_program.h"
#include "tool/check_traffic.h"
#include "tool/cipher_advice.h"
#include "tool/findings.h"
#include "tool/info.h"
#include "tool/search_path.h"

#include <iomanip>
#include <set>
#include <sstream>

namespace mpisecure {
namespace {

constexpr const char* kCipherSetting = "MPIR_CVAR_CH4_SECURE_CIPHER";
constexpr const char* kTimeoutSetting = "MPIR_CVAR_CH4_SECURE_TIMEOUT";
constexpr int kRounds = 2; // of each cipher, on a link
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
        if (options_.thorough)
            report_remote_access();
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
            for (const char* field :
                 {"verdict", "library", "missing_functions", "unsupported_functions"})
                check[field] = report[field];
        }
    }

    void report_remote_access() {
        for (Host& host : hosts_)
            for (const Json& port : host.info["remote_access"])
                findings_.add("access", host.name, port["problem"].is_null() ? "ok" : "warning",
                              concat("remote access to memory: ", describe_access(port)),
                              port["problem"].is_null() ? "" : shown(port["problem"]));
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

    struct Measurement {
        Outcome outcome;
        std::optional<LinkSpeed> speed; // none if it failed
    };

    // Zero if no host's policy pins it.
    int pinned_timeout() {
        int longest = 0;
        for (Host& host : hosts_)
            if (Json& setting = host.info["settings"][kTimeoutSetting]; setting["pinned"] == true)
                longest = std::max(longest, std::stoi(shown(setting["value"])));
        return longest;
    }

    [[nodiscard]] Outcome run_tests(const Pair& pair, std::vector<std::string> program,
                                    const std::vector<std::string>& tests) {
        const int pinned = pinned_timeout();
        if (pinned == 0)
            program.insert(program.end(), {"-env", kTimeoutSetting, options_.jobs.patience()});
        program.emplace_back(MPISECURE_MEASURE);
        program.insert(program.end(), tests.begin(), tests.end());
        return options_.jobs.run(pair, program, pinned);
    }

    Measurement measure(const Pair& pair, const char* setting, const char* value) {
        const Outcome outcome = run_tests(pair, {"-env", setting, value},
                                          {"0.1", "latency", "8", "bandwidth", "4194304"});
        Json figures = Json::object();
        for (std::string_view rest = outcome.output; !rest.empty();)
            if (const Json line = Json::parse(take_until(rest, '\n'), nullptr, false);
                line.contains("test"))
                figures.update(line);
        if (!outcome.succeeded || !figures.contains("gb_per_s"))
            return {outcome, std::nullopt};
        return {outcome, LinkSpeed{figures["p50_us"], figures["gb_per_s"]}};
    }

    // Such as "with AES-256-GCM (openssl) over tcp/eth0". Empty if the ranks did not say. A pair
    // on RDMA begins with datagrams, so the last line counts.
    static std::string way_in(const Outcome& outcome) {
        constexpr std::string_view kBefore = "sending to rank 1 ";
        const auto start = outcome.errors.rfind(kBefore);
        if (start == std::string::npos)
            return {};
        std::string_view rest = std::string_view(outcome.errors).substr(start + kBefore.size());
        return std::string(take_until(rest, '\n'));
    }

    struct OtherCipher {
        // The best that auto would take, or the default beside that.
        OtherCipher(std::string_view way, bool all_have_aegis)
            : cipher(all_have_aegis ? Cipher::aegis256 : Cipher::aes256gcm) {
            if (way.find(name_of(cipher)) != std::string_view::npos)
                cipher = Cipher::chacha20poly1305;
        }
        [[nodiscard]] const char* value() const { return setting_for(cipher); }
        [[nodiscard]] Json advice(std::span<const LinkSpeed> own) const {
            const std::string_view name = name_of(cipher);
            Json report = failure.empty()
                              ? compare_ciphers(own, speeds, concat(kCipherSetting, "=", value()))
                              : Json{{"detail", " was not measured: " + failure}};
            report.update({{"cipher", name}, {"detail", concat(name, shown(report["detail"]))}});
            return report;
        }

        Cipher cipher;
        std::vector<LinkSpeed> speeds;
        std::string failure;
    };

    // The ciphers alternate, so that a passing disturbance shows as a difference between rounds.
    void measure_link(const Pair& pair) {
        const std::string where = joined(pair, ",");
        // Rank 0 connects, so only this would meet a firewall on the first host.
        if (const Outcome back = run_tests({pair[1], pair[0]}, {}, {"0"}); !back.succeeded) {
            findings_.add("link", where, "failed", cause_of(back), link_remedy(back));
            return;
        }
        std::string way;
        std::vector<LinkSpeed> speeds;
        std::optional<OtherCipher> other;
        for (int round = 0; round < kRounds; ++round) {
            const auto [outcome, speed] = measure(pair, "MPIR_CVAR_CH4_SECURE_VERBOSE", "yes");
            way = way_in(outcome);
            if (!speed || way.empty()) {
                findings_.add("link", where, "failed", cause_of(outcome), link_remedy(outcome));
                return;
            }
            speeds.push_back(*speed);
            if (round == 0 && way.starts_with("with "))
                other.emplace(way, may_run(Cipher::aegis256));
            if (!other || !other->failure.empty())
                continue;
            if (const Measurement tried = measure(pair, kCipherSetting, other->value());
                tried.speed)
                other->speeds.push_back(*tried.speed);
            else
                other->failure = cause_of(tried.outcome);
        }
        const LinkSpeed speed = median_of(speeds);
        std::ostringstream detail;
        detail << std::fixed << std::setprecision(2) << way << ", " << speed.latency_us
               << " us at 8 B, " << speed.gb_per_s << " GB/s at 4 MiB";
        Json& check = findings_.add("link", where, "ok", detail.str());
        check.update({{"p50_us", speed.latency_us}, {"gb_per_s", speed.gb_per_s}});
        if (other) {
            check["other_cipher"] = other->advice(speeds);
            findings_.remark(shown(check["other_cipher"]["detail"]));
        }
        if (other && other->failure.empty() && !std::exchange(has_named_fastest_, true))
            name_fastest(pair, check);
    }

    // On one link only, since each cipher takes a job for each round.
    void name_fastest(const Pair& pair, Json& check) {
        std::map<Cipher, double> best;
        for (int round = 0; round < kRounds; ++round)
            for (const Cipher cipher : kCiphers)
                if (round == 0 ? may_run(cipher) : best.contains(cipher))
                    if (const auto speed = measure(pair, kCipherSetting, setting_for(cipher)).speed)
                        best[cipher] = std::max(best[cipher], speed->gb_per_s);
        if (best.empty())
            return;
        check["fastest_cipher"] = name_fastest_cipher(best, kCipherSetting);
        findings_.remark(shown(check["fastest_cipher"]["detail"]));
    }

    [[nodiscard]] bool may_run(Cipher cipher) const {
        return !is_aegis(cipher) || std::ranges::all_of(hosts_, [](const Host& host) {
            return host.info.value("has_aegis", false);
        });
    }

    const ClusterOptions& options_;
    Findings& findings_;
    std::vector<Host> hosts_; // that a job started on
    bool has_named_fastest_ = false;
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
