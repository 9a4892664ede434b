#include "tool/matching.h"

#include "base/error.h"
#include "match/search_log.h"
#include "tool/json.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <set>

namespace mpisecure {
namespace {

constexpr std::array kQueues = {"posted", "unexpected"};
// Far above any real count, and low enough that no sum overflows.
constexpr std::uint64_t kLargestNumber = std::uint64_t{1} << 48;

struct Searches {
    Histogram lengths;
    Histogram depths;
};
using Profile = std::map<std::string, Searches>;

std::set<std::filesystem::path> files_in(const std::vector<std::string>& paths) {
    std::set<std::filesystem::path> files;
    for (const std::filesystem::path path : paths) {
        if (!is_directory(path)) {
            files.insert(path);
            continue;
        }
        bool any = false;
        for (const auto& entry : std::filesystem::directory_iterator(path)) {
            if (entry.path().filename().string().starts_with("matching-") &&
                entry.path().extension() == ".json") {
                files.insert(entry.path());
                any = true;
            }
        }
        if (!any)
            fail(path.string(), " has no profile. A job writes them in MPI_Finalize, if "
                                "MPIR_CVAR_CH4_SECURE_MATCH_PROFILE names a folder");
    }
    return files;
}

void add_bins(const Json& bins, Histogram& sum) {
    auto is_count = [](const Json& number) {
        return number.is_number_unsigned() && number.get<std::uint64_t>() <= kLargestNumber;
    };
    if (!bins.is_array())
        fail("a histogram is no list");
    for (const Json& bin : bins) {
        if (!bin.is_array() || bin.size() != 2 || !is_count(bin[0]) || !is_count(bin[1]))
            fail("a bin is not two whole numbers");
        sum[bin[0].get<std::uint64_t>()] += bin[1].get<std::uint64_t>();
    }
}

void add_file(const std::filesystem::path& path, Profile& profile) try {
    std::ifstream file(path);
    if (!file)
        fail(std::strerror(errno));
    const Json read = Json::parse(file);
    if (read.at("format") != 1)
        fail("its format is ", read["format"].dump(), ", and this release reads format 1");
    for (const char* queue : kQueues) {
        add_bins(read.at(queue).at("lengths"), profile[queue].lengths);
        add_bins(read.at(queue).at("depths"), profile[queue].depths);
    }
} catch (const std::exception& error) {
    fail("cannot read the profile ", path.string(), ": ", error.what());
}

std::uint64_t count_of(const Histogram& histogram) {
    std::uint64_t all = 0;
    for (const auto& bin : histogram)
        all += bin.second;
    return all;
}

std::uint64_t quantile(const Histogram& histogram, double fraction) {
    const double wanted = fraction * static_cast<double>(count_of(histogram));
    std::uint64_t seen = 0;
    for (const auto& [value, count] : histogram)
        if (static_cast<double>(seen += count) >= wanted)
            return value;
    return 0;
}

// The fast tier is taken to hold the oldest entries, and a search to walk them in order.
Json model(const Histogram& depths, std::uint64_t capacity, const MatchingOptions& options) {
    const auto searches = static_cast<double>(count_of(depths));
    double served = 0;
    double time = 0;
    for (const auto& [depth, count] : depths) {
        const std::uint64_t fast = std::min(depth, capacity);
        served += depth <= capacity ? static_cast<double>(count) : 0;
        time += static_cast<double>(count) * (static_cast<double>(fast) * options.fast_ns +
                                              static_cast<double>(depth - fast) * options.slow_ns);
    }
    return {{"capacity", capacity}, {"served", served / searches}, {"mean_ns", time / searches}};
}

Json trade_off(const Searches& searches, const MatchingOptions& options) {
    Json report = {{"searches", count_of(searches.depths)},
                   {"length_p50", quantile(searches.lengths, 0.5)},
                   {"length_p99", quantile(searches.lengths, 0.99)},
                   {"length_max", quantile(searches.lengths, 1)},
                   {"capacities", Json::array()}};
    for (std::uint64_t capacity = 0; report["searches"] != 0;
         capacity = std::max<std::uint64_t>(2 * capacity, 1)) {
        report["capacities"].push_back(model(searches.depths, capacity, options));
        if (capacity >= searches.depths.rbegin()->first)
            break;
    }
    return report;
}

void print_trade_off(std::ostream& out, const char* queue, const Json& report) {
    constexpr int kWidth = 12;
    out << '\n'
        << queue << " queue: " << report["searches"] << " searches; its length was "
        << report["length_p50"] << " at the median, " << report["length_p99"] << " at p99 and "
        << report["length_max"] << " at most\n"
        << std::setw(kWidth) << "capacity" << std::setw(kWidth) << "served %" << std::setw(kWidth)
        << "ns/search" << '\n'
        << std::fixed << std::setprecision(2);
    for (const Json& row : report["capacities"])
        out << std::setw(kWidth) << row["capacity"].get<std::uint64_t>() << std::setw(kWidth)
            << 100 * row["served"].get<double>() << std::setw(kWidth)
            << row["mean_ns"].get<double>() << '\n';
}

} // namespace

void print_matching(std::ostream& out, const MatchingOptions& options) {
    const auto files = files_in(options.paths);
    Profile profile;
    for (const auto& path : files)
        add_file(path, profile);
    Json report = {{"format", 1},
                   {"ranks", files.size()},
                   {"fast_ns", options.fast_ns},
                   {"slow_ns", options.slow_ns}};
    for (const char* queue : kQueues)
        report[queue] = trade_off(profile[queue], options);
    if (options.json) {
        print_json(out, report);
        return;
    }
    out << files.size() << " ranks; an entry costs " << options.fast_ns
        << " ns in the fast tier and " << options.slow_ns << " ns beyond it\n";
    for (const char* queue : kQueues)
        print_trade_off(out, queue, report[queue]);
}

} // namespace mpisecure
