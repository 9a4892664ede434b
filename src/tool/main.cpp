#include "config.h"
#include "tool/bench.h"
#include "tool/check_cluster.h"
#include "tool/check_program.h"
#include "tool/host_list.h"
#include "tool/info.h"
#include "tool/keygen.h"
#include "tool/matching.h"

#include <CLI/CLI.hpp>
#include <iostream>

using namespace mpisecure;

namespace {

constexpr int kFailure = 1;
constexpr int kUsage = 2;

void describe_bench(CLI::App& command, BenchOptions& options) {
    command.add_option("--tests", options.tests, "What to measure")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::IsMember({"latency",
                               "bandwidth",
                               "two-way",
                               "rate",
                               "burst-rate",
                               "delivery",
                               "burst-delivery",
                               "busy-latency",
                               "behind-send",
                               "behind-ssend",
                               "behind-put",
                               "send-overlap",
                               "receive-overlap",
                               "halo",
                               "matching",
                               "alltoall",
                               "allgather",
                               "bcast",
                               "allreduce",
                               "one-sided",
                               "put",
                               "get",
                               "accumulate"}))
        ->capture_default_str();
    command.add_option("--sizes", options.sizes, "Message sizes, with K, M or G, up to 1G")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->capture_default_str();
    command.add_option("--depths", options.depths, "Queue lengths, for matching")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::Range(1, 200000))
        ->capture_default_str();
    command
        .add_option("--skew", options.skew, "In collectives: one rank is late, or all at random")
        ->check(CLI::IsMember({"none", "late", "random"}))
        ->capture_default_str();
    command.add_option("--skew-us", options.skew_us, "By how many microseconds, at most")
        ->check(CLI::Range(0, 10000000))
        ->capture_default_str();
    command.add_option("--pairs", options.pairs, "Pairs of ranks that work at once")
        ->check(CLI::Range(1, 100000))
        ->capture_default_str();
    command.add_option("--seconds", options.seconds, "Time for each measurement")
        ->check(CLI::Range(0.001, 3600.0))
        ->capture_default_str();
    auto* json = command.add_flag("--json", options.json, "Print JSON");
    command.add_flag("--csv", options.csv, "Print CSV")->excludes(json);
    command.add_option("--mpiexec", options.mpiexec, "Another MPI's launcher");
    command.add_option("--program", options.program,
                       "The measuring program, as built with that MPI");
    command.add_option("mpiexec-options", options.launch_options,
                       "After --: options for mpiexec, in place of -bind-to core");
}

void describe_matching(CLI::App& command, MatchingOptions& options) {
    command.add_option("profiles", options.paths, "A job's MATCH_PROFILE folder, or files from it")
        ->required();
    command.add_option("--fast-ns", options.fast_ns, "The cost of an entry in the fast tier")
        ->check(CLI::Range(0.0, 1e6))
        ->capture_default_str();
    command.add_option("--slow-ns", options.slow_ns, "The cost of one beyond it")
        ->check(CLI::Range(0.0, 1e6))
        ->capture_default_str();
    command.add_flag("--json", options.json, "Print JSON");
}

struct CheckOptions {
    std::vector<std::string> words; // a program, options for mpiexec, or both
    std::vector<std::string> words_after_dashes;
    std::vector<std::string> hosts;
    std::string host_file;
    ClusterOptions cluster;
    bool here = false;
    bool json = false;

    [[nodiscard]] bool names_hosts() const { return !hosts.empty() || !host_file.empty(); }
    [[nodiscard]] bool of_cluster() const {
        return names_hosts() || cluster.thorough || cluster.program.empty();
    }
};

void take_words(CheckOptions& options) {
    auto& words = options.words;
    words.insert(words.end(), options.words_after_dashes.begin(), options.words_after_dashes.end());
    if (!words.empty() && (options.here || !words[0].starts_with('-'))) {
        options.cluster.program = words[0];
        words.erase(words.begin());
    }
    if (!words.empty() && (options.here || !words[0].starts_with('-')))
        throw CLI::ValidationError("check takes one program, without its arguments");
    if (options.of_cluster() && !options.names_hosts() &&
        (options.here || allocated_hosts().empty()))
        throw CLI::ValidationError(options.cluster.thorough
                                       ? "outside a Slurm allocation, --thorough needs --hosts"
                                       : "check needs a program, --hosts or --hostfile");
    options.cluster.jobs.launch_options = words;
}

void describe_check(CLI::App& command, CheckOptions& options) {
    command.add_option(
        "program", options.words,
        "A program, or a conda or Python environment's folder. After --: options for mpiexec");
    auto* hosts =
        command.add_option("--hosts", options.hosts, "Test these hosts, such as a,n[1-4]")
            ->allow_extra_args(false);
    auto* file = command.add_option("--hostfile", options.host_file, "Or those in this host file");
    auto* thorough =
        command.add_flag("--thorough", options.cluster.thorough,
                         "Also run checked traffic among all hosts, and find slow pairs");
    command.add_option("--seconds", options.cluster.seconds, "For how long")
        ->check(CLI::Range(1, 86400))
        ->needs(thorough)
        ->capture_default_str();
    command
        .add_flag("--here", options.here, "Check the program on this host only, even under Slurm")
        ->excludes(hosts, file, thorough);
    command
        .add_option("--timeout", options.cluster.jobs.timeout, "Seconds for each job on the hosts")
        ->check(CLI::Range(1, 86400))
        ->capture_default_str();
    command.add_flag("--json", options.json, "Print JSON");
    command.callback([&options] { take_words(options); });
}

bool run_check(CheckOptions& options) {
    ClusterOptions& cluster = options.cluster;
    if (options.names_hosts())
        cluster.hosts = hosts_in(options.hosts, options.host_file);
    else if (options.of_cluster() || !(options.here || is_a_task()))
        cluster.hosts = allocated_hosts();
    return options.of_cluster() ? check_cluster(std::cout, cluster, options.json)
                                : check_program(std::cout, cluster.program, cluster.jobs,
                                                cluster.hosts, options.json);
}

int run(int argc, char** argv) {
    CLI::App app("Sets up, checks and measures mpich-secure.", "mpisecure");
    app.set_version_flag("--version", PACKAGE_STRING);

    bool info_as_json = false;
    auto* info = app.add_subcommand("info", "Print versions, provider, transports and settings");
    info->add_flag("--json", info_as_json, "Print JSON");

    KeygenOptions keygen_options;
    auto* keygen =
        app.add_subcommand("keygen", "Make a key file, for jobs that connect or have no MUNGE");
    keygen->add_option("--file", keygen_options.file, "Where to write it, if not where jobs look");
    keygen->add_flag("--force", keygen_options.force, "Replace a file that is there");
    keygen->add_flag("--json", keygen_options.json, "Print JSON");

    CheckOptions check_options;
    auto* check =
        app.add_subcommand("check", "Check which MPI a program would load, or test a cluster");
    describe_check(*check, check_options);

    BenchOptions bench_options;
    auto* bench = app.add_subcommand(
        "bench", "Measure messages, overlap, matching, collectives and one-sided calls");
    describe_bench(*bench, bench_options);

    MatchingOptions matching_options;
    auto* matching =
        app.add_subcommand("matching", "Show how large a matching engine a profiled job needs");
    describe_matching(*matching, matching_options);

    // After a program's name, CLI11 would take -- for the end of the command.
    const std::vector<std::string> words(argv, argv + argc);
    if (const auto dashes = std::ranges::find(words, "--");
        dashes != words.end() && words.at(1) == "check") {
        check_options.words_after_dashes.assign(dashes + 1, words.end());
        argc = static_cast<int>(dashes - words.begin());
    }

    app.require_subcommand(0, 1);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : kUsage;
    }
    bool passed = true;
    if (*info) {
        print_info(std::cout, info_as_json);
    } else if (*keygen) {
        run_keygen(std::cout, keygen_options);
    } else if (*check) {
        passed = run_check(check_options);
    } else if (*bench) {
        run_bench(std::cout, bench_options);
    } else if (*matching) {
        print_matching(std::cout, matching_options);
    } else {
        std::cerr << app.help();
        return kUsage;
    }
    if (!std::cout.flush())
        throw std::runtime_error("cannot write the output");
    return passed ? 0 : kFailure;
}

} // namespace

int main(int argc, char** argv) try {
    return run(argc, argv);
} catch (const std::exception& error) {
    std::cerr << "mpisecure: " << error.what() << '\n';
    return kFailure;
}
