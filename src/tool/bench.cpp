#include "tool/bench.h"

#include "base/text.h"
#include "inspect/subprocess.h"
#include "settings/setting_value.h"
#include "tool/json.h"
#include "tool/search_path.h"

#include <filesystem>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <unistd.h>

namespace mpisecure {
namespace {

constexpr std::array kFigures = {"min_us",   "p50_us",          "p90_us",        "p99_us",
                                 "p99.9_us", "max_us",          "gb_per_s",      "million_per_s",
                                 "mean_us",  "overlap_percent", "ns_per_message"};

void add_matching_tests(std::vector<std::string>& command, const std::vector<int>& depths) {
    for (const char* queue : {"posted-", "unexpected-"})
        for (const char* order : {"in-order", "reversed", "shuffled"})
            for (const int depth : depths)
                command.insert(command.end(), {concat(queue, order), concat(depth)});
}

// Each at sizes of its own. maint/bench has the same list.
void add_one_sided_tests(std::vector<std::string>& command) {
    auto add = [&](std::initializer_list<const char*> names, std::initializer_list<int> sizes) {
        for (const char* name : names)
            for (const int bytes : sizes)
                command.insert(command.end(), {name, concat(bytes)});
    };
    add({"put", "get", "accumulate"}, {8, 65536, 1048576});
    add({"fetch-and-op", "compare-and-swap", "burst-put", "burst-get", "burst-accumulate"}, {8});
    add({"strided-put", "strided-get"}, {65536});
    add({"lock-get", "busy-get"}, {4096});
    add({"fence"}, {0});
    add({"fence-put", "pscw-put"}, {8});
}

std::string size_of(const Json& result) {
    return result.contains("depth") ? result["depth"].dump()
                                    : format_size(result["bytes"].get<std::size_t>());
}

// A loaded module would put our library under the other MPI's program, in two ways.
void leave_other_mpi_alone() {
    std::vector<std::string_view> folders;
    std::error_code absent;
    for (std::string_view rest = variable("LD_LIBRARY_PATH"); !rest.empty();)
        if (const auto folder = take_until(rest, ':');
            !std::filesystem::equivalent(folder, MPISECURE_LIBDIR, absent))
            folders.push_back(folder);
    setenv("LD_LIBRARY_PATH", joined(folders, ":").c_str(), 1);
    setenv("MPIR_CVAR_CH4_SECURE_ALLOW_OTHER_MPI", "yes", 1);
}

std::vector<std::string> command_for(const BenchOptions& options) {
    std::vector<std::string> command = options.launch_options;
    if (command.empty())
        command = {"-bind-to", "core"};
    command.insert(command.begin(),
                   options.mpiexec.empty() ? MPISECURE_BINDIR "/mpiexec" : options.mpiexec);
    command.insert(command.end(), {"-n", concat(2 * options.pairs),
                                   options.program.empty() ? MPISECURE_MEASURE : options.program,
                                   std::to_string(options.seconds)});
    for (const std::string& test : options.tests) {
        if (test == "matching") {
            add_matching_tests(command, options.depths);
            continue;
        }
        if (test == "one-sided") {
            add_one_sided_tests(command);
            continue;
        }
        const bool skewed = options.skew != "none" && (test.starts_with("all") || test == "bcast");
        const std::string name =
            skewed ? concat(test, ":", options.skew, ":", options.skew_us) : test;
        for (const std::string& size : options.sizes) {
            const std::size_t bytes = SettingValue("a size in --sizes", size).number(0, kGiB);
            if (bytes != 0 || test.ends_with("latency") || test.ends_with("rate"))
                command.insert(command.end(), {name, std::to_string(bytes)});
        }
    }
    return command;
}

Json measure(const BenchOptions& options) {
    Json report = {{"format", 1},
                   {"library", ""},
                   {"pairs", options.pairs},
                   {"skew", options.skew},
                   {"results", Json::array()}};
    if (!options.mpiexec.empty() && !is_our_program(options.mpiexec))
        leave_other_mpi_alone();
    const bool watched = isatty(STDERR_FILENO) != 0;
    run_command(command_for(options), [&](const std::string& line) {
        const Json item = Json::parse(line, nullptr, false);
        if (item.contains("library"))
            report["library"] = item["library"];
        else if (item.contains("test"))
            report["results"].push_back(item);
        else
            std::cerr << line << '\n';
        if (watched && item.contains("test"))
            std::cerr << "\r\033[Kmeasured " << item["test"].get<std::string>() << " at "
                      << size_of(item) << std::flush;
    });
    if (watched)
        std::cerr << "\r\033[K";
    if (report["results"].empty())
        fail("nothing was measured");
    return report;
}

void print_csv(std::ostream& out, const Json& report) {
    out << "format,test,bytes,samples";
    for (const char* figure : kFigures)
        out << ',' << figure;
    out << ",depth";
    for (const Json& result : report["results"]) {
        auto cell = [&](const char* name) {
            return result.contains(name) ? result[name].dump() : "";
        };
        out << '\n'
            << report["format"] << ',' << result["test"].get<std::string>() << ',' << cell("bytes")
            << ',' << result["samples"];
        for (const char* figure : kFigures)
            out << ',' << cell(figure);
        out << ',' << cell("depth");
    }
    out << '\n';
}

// Small figures, such as the rate of long messages, get more decimals.
std::string figure_text(double figure) {
    std::ostringstream text;
    text << std::fixed << std::setprecision(figure > 0 && figure < 0.1 ? 6 : 3) << figure;
    return text.str();
}

void print_table(std::ostream& out, const Json& report) {
    constexpr int kNameWidth = 24;
    auto width_of = [](const char* figure) {
        return std::max(static_cast<int>(std::strlen(figure)) + 2, 12);
    };
    out << report["library"].get<std::string>() << '\n';
    Json test;
    for (const Json& result : report["results"]) {
        if (result["test"] != test) {
            test = result["test"];
            out << '\n' << std::setw(kNameWidth) << test.get<std::string>();
            for (const char* figure : kFigures)
                if (result.contains(figure))
                    out << std::setw(width_of(figure)) << figure;
            out << '\n';
        }
        out << std::setw(kNameWidth) << size_of(result);
        for (const char* figure : kFigures)
            if (result.contains(figure))
                out << std::setw(width_of(figure)) << figure_text(result[figure].get<double>());
        out << '\n';
    }
}

} // namespace

void run_bench(std::ostream& out, const BenchOptions& options) {
    const Json report = measure(options);
    if (options.json)
        print_json(out, report);
    else if (options.csv)
        print_csv(out, report);
    else
        print_table(out, report);
}

} // namespace mpisecure
