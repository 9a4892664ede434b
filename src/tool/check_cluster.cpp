#include "tool/check_cluster.h"

#include "base/text.h"
#include "crypto/cipher.h"
#include "tool/host_list.h"
#include "tool/json.h"
#include "tool/subprocess.h"

#include <deque>
#include <future>
#include <iomanip>
#include <sstream>

namespace mpisecure {
namespace {

// Below what sshd lets connect at once, should one machine stand in front of the others.
constexpr std::size_t kHostsAtOnce = 8;
constexpr const char* kCipherSetting = "MPIR_CVAR_CH4_SECURE_CIPHER";

struct Remedy {
    const char* symptom;
    const char* advice;
};

constexpr auto kLaunchRemedies = std::to_array<Remedy>({
    {"key file", "Run `mpisecure keygen`, and copy the file to every host with `scp -p`."},
    {"wire version", "Install one release of mpich-secure on every host."},
    {"Could not resolve", "Correct the name, or add it to DNS or /etc/hosts."},
    {"Host key verification", "Add the host's key to known_hosts, as by logging in to it once."},
    {"Permission denied", "Let ssh log in to that host without a password."},
    {"No such file", "Install mpich-secure at the same path on every host."},
    {"error while loading", "Install the library that is named on that host."},
    {"mpisecure: ", "Mend what the message names, on that host."},
    {"", "See that ssh reaches the host without a prompt, and that the host can connect back to "
         "this one. After --, -localhost gives it another name for this host."},
});

constexpr auto kLinkRemedies = std::to_array<Remedy>({
    {"differ in a setting", "Give every host the same policy file and settings."},
    {"its cipher is", "Give every host the same policy file and settings."},
    {"no vote on the cipher", "Give every host the same policy file and settings."},
    {"authentication failed", "Something alters traffic between these hosts. Examine the network."},
    {"", "Let the hosts reach each other through their firewalls, and choose a device that joins "
         "them with UCX_NET_DEVICES. `mpisecure info` lists the devices."},
});

// The last of what went wrong, which a login banner comes before, without Hydra's trail of errors.
std::string cause_of(const Outcome& outcome) {
    constexpr std::size_t kLines = 3;
    const std::string& all = outcome.errors.empty() ? outcome.output : outcome.errors;
    std::deque<std::string_view> lines;
    for (std::string_view rest = all; !rest.empty();) {
        const auto line = trimmed(take_until(rest, '\n'));
        if (!line.empty() && line.find(": sending to rank ") == std::string_view::npos &&
            line.find("/src/pm/hydra/") == std::string_view::npos)
            lines.push_back(line);
        if (lines.size() > kLines)
            lines.pop_front();
    }
    std::string cause;
    for (const std::string_view line : lines)
        cause += concat(cause.empty() ? "" : " / ", line);
    return cause.empty() ? "it gave no answer in time" : cause;
}

const char* remedy_in(std::span<const Remedy> remedies, const Outcome& outcome) {
    return std::ranges::find_if(remedies,
                                [&](const Remedy& remedy) {
                                    return outcome.errors.find(remedy.symptom) != std::string::npos;
                                })
        ->advice;
}

class Inspection {
  public:
    Inspection(const ClusterOptions& options, std::ostream* progress)
        : options_(options), progress_(progress) {}

    Json run() {
        const auto names = hosts_in(options_.hosts, options_.host_file);
        for (std::size_t first = 0; first < names.size(); first += kHostsAtOnce)
            launch_on(
                std::span(names).subspan(first, std::min(kHostsAtOnce, names.size() - first)));
        if (!hosts_.empty()) {
            compare_versions();
            compare_keys();
        }
        // One host is tested with two ranks of its own.
        for (std::size_t other = hosts_.size() == 1 ? 0 : 1; other < hosts_.size(); ++other)
            measure_link(hosts_[0].name, hosts_[other].name);
        return {{"format", 1}, {"passed", passed_}, {"checks", checks_}};
    }

  private:
    struct Host {
        std::string name;
        Json info;
    };

    Json& record(const char* check, const std::string& where, const char* result,
                 const std::string& detail, const char* remedy = nullptr) {
        passed_ = passed_ && std::string_view(result) != "failed";
        if (progress_ != nullptr) {
            *progress_ << std::left << std::setw(9) << result << std::setw(10) << check << where
                       << (where.empty() ? "" : ": ") << detail << '\n';
            if (remedy != nullptr)
                *progress_ << std::setw(19) << "" << remedy << '\n';
            progress_->flush();
        }
        return checks_.emplace_back(Json{{"check", check},
                                         {"where", where},
                                         {"result", result},
                                         {"detail", detail},
                                         {"remedy", remedy != nullptr ? Json(remedy) : Json()}});
    }

    [[nodiscard]] Outcome job(const std::string& hosts, int ranks,
                              std::initializer_list<std::string> program) const {
        std::vector<std::string> command = {"env", concat("MPIEXEC_TIMEOUT=", options_.timeout),
                                            MPISECURE_BINDIR "/mpiexec"};
        command.insert(command.end(), options_.launch_options.begin(),
                       options_.launch_options.end());
        command.insert(command.end(), {"-hosts", hosts, "-n", concat(ranks)});
        command.insert(command.end(), program);
        return capture(command);
    }

    void launch_on(std::span<const std::string> names) {
        std::vector<std::future<Outcome>> jobs;
        for (const std::string& name : names)
            jobs.push_back(std::async(std::launch::async, [&] {
                return job(name, 1, {MPISECURE_BINDIR "/mpisecure", "info", "--json"});
            }));
        for (std::size_t at = 0; at < names.size(); ++at) {
            const Outcome outcome = jobs[at].get();
            // A shell's start-up files may print something first.
            const auto start = std::min(outcome.output.find("{\n"), outcome.output.size());
            Json info = Json::parse(outcome.output.substr(start), nullptr, false);
            if (!outcome.succeeded || !info.contains("settings")) {
                record("launch", names[at], "failed", cause_of(outcome),
                       remedy_in(kLaunchRemedies, outcome));
                continue;
            }
            record("launch", names[at], "ok",
                   concat(shown(info["cipher"]), " by ", shown(info["provider"])));
            for (const Json& warning : info["warnings"])
                record("host", names[at], "warning", shown(warning));
            hosts_.push_back({names[at], std::move(info)});
        }
    }

    // True if every host has what the first has.
    template <class Describe>
    bool compare(const char* check, Describe describe, const char* result, const char* remedy) {
        bool alike = true;
        const std::string expected = describe(hosts_[0].info);
        for (Host& host : hosts_) {
            if (const std::string found = describe(host.info); found != expected) {
                record(check, host.name, result,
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
            record("versions", "", "ok", release(hosts_[0].info) + ", " + ucx(hosts_[0].info));
        compare("cipher", cipher, "failed", "Give every host the same policy file and settings.");
    }

    void compare_keys() {
        auto key = [](Json& info) {
            const Json& fingerprint = info["key_file"]["fingerprint"];
            return fingerprint.is_null()
                       ? "no usable key file"
                       : concat("a key file with the fingerprint ", shown(fingerprint));
        };
        if (compare("keys", key, "failed", "Copy one key file to every host, with `scp -p`."))
            record("keys", "", "ok",
                   concat("each host has ", key(hosts_[0].info),
                          hosts_[0].info["key_file"]["fingerprint"].is_null()
                              ? "; ssh needs none, and for Slurm `mpisecure keygen` makes one"
                              : ""));
    }

    // Empty figures if it failed.
    [[nodiscard]] std::pair<Outcome, Json> measure(const std::string& pair, const char* setting,
                                                   const char* value) const {
        const Outcome outcome = job(pair, 2,
                                    {"-env", setting, value, MPISECURE_MEASURE, "0.1", "latency",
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

    void measure_link(const std::string& from, const std::string& to) {
        const std::string pair = concat(from, ",", to);
        const auto [outcome, figures] = measure(pair, "MPIR_CVAR_CH4_SECURE_VERBOSE", "yes");
        constexpr std::string_view kBefore = "sending to rank 1 ";
        const auto start = outcome.errors.find(kBefore);
        if (figures.empty() || start == std::string::npos) {
            record("link", pair, "failed", cause_of(outcome), remedy_in(kLinkRemedies, outcome));
            return;
        }
        std::string_view rest = std::string_view(outcome.errors).substr(start + kBefore.size());
        const std::string_view way = take_until(rest, '\n');
        std::ostringstream detail;
        detail << std::fixed << std::setprecision(2) << way << ", "
               << figures["p50_us"].get<double>() << " us at 8 B, "
               << figures["gb_per_s"].get<double>() << " GB/s at 4 MiB";
        Json& check = record("link", pair, "ok", detail.str());
        check.update(figures);
        if (way.starts_with("with "))
            check["other_cipher"] = try_other_cipher(pair, way, figures);
    }

    Json try_other_cipher(const std::string& pair, std::string_view way, const Json& own) {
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
        if (progress_ != nullptr)
            *progress_ << std::setw(19) << "" << text.str() << std::endl;
        other.update({{"cipher", name}, {"detail", text.str()}});
        return other;
    }

    const ClusterOptions& options_;
    std::ostream* progress_;
    std::vector<Host> hosts_; // that a job started on
    Json checks_ = Json::array();
    bool passed_ = true;
};

} // namespace

bool check_cluster(std::ostream& out, const ClusterOptions& options, bool as_json) {
    const Json report = Inspection(options, as_json ? nullptr : &out).run();
    if (as_json)
        print_json(out, report);
    else
        out << (report["passed"] == true ? "The cluster is ready.\n"
                                         : "The cluster is NOT ready.\n");
    return report["passed"];
}

} // namespace mpisecure
