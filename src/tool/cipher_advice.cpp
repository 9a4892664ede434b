#include "tool/cipher_advice.h"

#include <iomanip>
#include <sstream>

namespace mpisecure {
namespace {

// The most by which one round's figure may exceed another's, since the ciphers often differ by no
// more than this.
constexpr double kSteadyWithin = 1.25;

using Figure = double LinkSpeed::*;

struct Spread {
    explicit Spread(std::vector<double> values) {
        std::ranges::sort(values);
        least = values.front();
        median = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
        most = values.back();
    }
    [[nodiscard]] bool is_steady() const { return most <= least * kSteadyWithin; }

    double least;
    double median;
    double most;
};

Spread spread_of(std::span<const LinkSpeed> rounds, Figure figure) {
    std::vector<double> values;
    for (const LinkSpeed& round : rounds)
        values.push_back(round.*figure);
    return Spread(values);
}

} // namespace

LinkSpeed median_of(std::span<const LinkSpeed> rounds) {
    return {spread_of(rounds, &LinkSpeed::latency_us).median,
            spread_of(rounds, &LinkSpeed::gb_per_s).median};
}

Json compare_ciphers(std::span<const LinkSpeed> own, std::span<const LinkSpeed> other,
                     const std::string& how) {
    std::vector<LinkSpeed> ratios;
    for (std::size_t round = 0; round < own.size(); ++round)
        ratios.push_back({other[round].latency_us / own[round].latency_us,
                          other[round].gb_per_s / own[round].gb_per_s});
    const Spread latency = spread_of(ratios, &LinkSpeed::latency_us);
    const Spread bandwidth = spread_of(ratios, &LinkSpeed::gb_per_s);
    bool noisy = false;
    for (const auto rounds : {own, other, std::span<const LinkSpeed>(ratios)})
        for (const Figure figure : {&LinkSpeed::latency_us, &LinkSpeed::gb_per_s})
            noisy = noisy || !spread_of(rounds, figure).is_steady();

    auto shown_ratio = [noisy](const Spread& ratio) {
        std::ostringstream text;
        text << std::fixed << std::setprecision(2);
        if (noisy)
            text << ratio.least << " to " << ratio.most;
        else
            text << ratio.median;
        return text.str();
    };
    const LinkSpeed speed = median_of(other);
    return {{"p50_us", speed.latency_us},
            {"gb_per_s", speed.gb_per_s},
            {"latency_ratio", latency.median},
            {"bandwidth_ratio", bandwidth.median},
            {"latency_ratio_range", {latency.least, latency.most}},
            {"bandwidth_ratio_range", {bandwidth.least, bandwidth.most}},
            {"noisy", noisy},
            {"detail", " would give " + shown_ratio(bandwidth) + " times the bandwidth and " +
                           shown_ratio(latency) + " times the latency (" + how + ")" +
                           (noisy ? ", but the measurement was too noisy to trust. Repeat it on "
                                    "idle hosts"
                                  : "")}};
}

Json name_fastest_cipher(const std::map<Cipher, double>& bandwidths, std::string_view setting) {
    const Cipher fastest =
        std::ranges::max_element(bandwidths, {}, &std::pair<const Cipher, double>::second)->first;
    Json figures;
    std::ostringstream detail;
    detail << std::fixed << std::setprecision(2) << "The fastest cipher here is "
           << name_of(fastest) << " (" << setting << '=' << setting_for(fastest) << "). GB/s";
    for (const auto& [cipher, bandwidth] : bandwidths) {
        detail << (figures.empty() ? ": " : ", ") << name_of(cipher) << ' ' << bandwidth;
        figures[std::string(name_of(cipher))] = bandwidth;
    }
    return {{"cipher", name_of(fastest)}, {"gb_per_s", figures}, {"detail", detail.str()}};
}

} // namespace mpisecure
