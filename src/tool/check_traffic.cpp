#include "tool/check_traffic.h"

#include "base/text.h"

#include <cmath>
#include <map>
#include <sstream>

namespace mpisecure {
namespace {

constexpr double kSlowerBy = 2;

// In the worse of a pair's two directions.
struct PairSpeed {
    double latency = 0;
    double rate = 0;
    double bandwidth = 0;
};
using Speeds = std::map<std::pair<std::size_t, std::size_t>, PairSpeed>; // by their ranks

std::string rounded(double figure) {
    std::ostringstream text;
    text << std::fixed << std::setprecision(figure >= 100 ? 0 : figure >= 1 ? 2 : 4) << figure;
    return text.str();
}

void add_direction(Speeds& speeds, const Json& line) {
    const std::size_t from = line["from"];
    const std::size_t to = line["to"];
    const PairSpeed one = {line["p50_us"], line["million_per_s"], line["gb_per_s"]};
    PairSpeed& both =
        speeds.try_emplace({std::min(from, to), std::max(from, to)}, one).first->second;
    both = {std::max(both.latency, one.latency), std::min(both.rate, one.rate),
            std::min(both.bandwidth, one.bandwidth)};
}

double quantile_of(const Speeds& speeds, double PairSpeed::*figure, double fraction) {
    std::vector<double> all;
    for (const auto& pair : speeds)
        all.push_back(pair.second.*figure);
    std::ranges::sort(all);
    return all[static_cast<std::size_t>(
        std::lround(fraction * static_cast<double>(all.size() - 1)))];
}

void report_rate(Findings& findings, const Speeds& speeds) {
    const double least = quantile_of(speeds, &PairSpeed::rate, 0);
    const double median = quantile_of(speeds, &PairSpeed::rate, 0.5);
    const double most = quantile_of(speeds, &PairSpeed::rate, 1);
    findings
        .add("rate", "", "ok",
             concat(rounded(median),
                    " million messages of 4 KiB a second for the median pair, from ",
                    rounded(least), " to ", rounded(most)))
        .update({{"bytes", 4096},
                 {"million_per_s", median},
                 {"min_million_per_s", least},
                 {"max_million_per_s", most}});
}

void report_latency(Findings& findings, const Json& latency) {
    std::vector<std::string> points;
    for (const char* point : {"min", "p50", "p90", "p99", "p99.9", "max"})
        points.push_back(concat(point, " ", rounded(latency.at(concat(point, "_us")))));
    findings.add("latency", "", "ok", "at 4 KiB, in us: " + joined(points, ", ")).update(latency);
}

std::string describe(const PairSpeed& speed) {
    return concat(rounded(speed.latency), " us, ", rounded(speed.rate), " million a second and ",
                  rounded(speed.bandwidth), " GB/s");
}

// Against a good pair, not the median: one bad host among four spoils half of the pairs.
void report_slow_pairs(Findings& findings, const Speeds& speeds,
                       std::span<const std::string> hosts) {
    const PairSpeed good = {quantile_of(speeds, &PairSpeed::latency, 0.2),
                            quantile_of(speeds, &PairSpeed::rate, 0.8),
                            quantile_of(speeds, &PairSpeed::bandwidth, 0.8)};
    std::size_t slow = 0;
    for (const auto& [ranks, speed] : speeds) {
        if (speed.latency <= good.latency * kSlowerBy && speed.rate * kSlowerBy >= good.rate &&
            speed.bandwidth * kSlowerBy >= good.bandwidth)
            continue;
        ++slow;
        findings
            .add("slow", concat(hosts[ranks.first], ",", hosts[ranks.second]), "warning",
                 concat(describe(speed), ", where good pairs have ", describe(good)))
            .update({{"p50_us", speed.latency},
                     {"million_per_s", speed.rate},
                     {"gb_per_s", speed.bandwidth}});
    }
    const std::size_t all = hosts.size() * (hosts.size() - 1) / 2;
    const char* remedy =
        slow != 0 ? "Examine the cables, ports and load of the hosts that are named most often."
        : speeds.size() < all ? "More --seconds would measure the others."
                              : "";
    findings
        .add("pairs", "", *remedy == '\0' ? "ok" : "warning",
             all == 1 ? "there is one pair, and none to compare it with"
                      : concat(speeds.size(), " of ", all, " pairs were measured, and ", slow,
                               slow == 1 ? " is slow" : " are slow"),
             remedy)
        .update({{"pairs", all}, {"measured", speeds.size()}, {"slow", slow}});
}

} // namespace

void check_traffic(Findings& findings, const HostJobs& jobs, std::span<const std::string> hosts,
                   int seconds) {
    findings.remark(concat("Checked traffic among all hosts now runs for ", seconds, " s."));
    // A slow pair keeps the others waiting.
    const Outcome outcome = jobs.run(hosts, {MPISECURE_TRAFFIC, concat(seconds)}, 2 * seconds);
    Speeds speeds;
    Json totals;
    for (std::string_view rest = outcome.output; !rest.empty();) {
        Json line = Json::parse(take_until(rest, '\n'), nullptr, false);
        if (line.contains("from"))
            add_direction(speeds, line);
        else if (line.contains("checked_bytes"))
            totals = std::move(line);
    }
    if (!outcome.succeeded || totals.is_null() || speeds.empty()) {
        findings.add("traffic", "", "failed", cause_of(outcome), link_remedy(outcome));
        return;
    }
    findings.add("traffic", "", "ok",
                 concat(rounded(totals["checked_bytes"].get<double>() / 1e9),
                        " GB arrived, and every byte was right"))["checked_bytes"] =
        totals["checked_bytes"];
    report_rate(findings, speeds);
    report_latency(findings, totals["latency"]);
    report_slow_pairs(findings, speeds, hosts);
}

} // namespace mpisecure
