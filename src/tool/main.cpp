#include "config.h"
#include "tool/bench.h"
#include "tool/check_cluster.h"
#include "tool/check_program.h"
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
        ->check(CLI::IsMember({"latency", "bandwidth", "two-way", "rate", "burst-rate", "delivery",
                               "burst-delivery", "busy-latency", "behind-send", "behind-ssend",
                               "behind-put", "send-overlap", "receive-overlap", "halo", "matching",
                               "alltoall", "allgather", "bcast", "allreduce"}))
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
    std::vector<std::string> words; // a program, or else options for mpiexec
    ClusterOptions cluster;
    bool json = false;

    [[nodiscard]] bool of_cluster() const {
        return !cluster.hosts.empty() || !cluster.host_file.empty();
    }
};

void describe_check(CLI::App& command, CheckOptions& options) {
    command.add_option(
        "program", options.words,
        "A program, or a Python module's file. With hosts, after --: options for mpiexec");
    command.add_option("--hosts", options.cluster.hosts, "Test these hosts instead")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--hostfile", options.cluster.host_file, "Or those in this host file");
    command.add_option("--timeout", options.cluster.timeout, "Seconds for each job on the hosts")
        ->check(CLI::Range(1, 86400))
        ->capture_default_str();
    command.add_flag("--json", options.json, "Print JSON");
    command.callback([&options] {
        const auto& words = options.words;
        if (options.of_cluster() ? !words.empty() && !words[0].starts_with('-') : words.size() != 1)
            throw CLI::ValidationError("check takes one program, or else --hosts or --hostfile");
        options.cluster.launch_options = words;
    });
}

int run(int argc, char** argv) {
    CLI::App app("Sets up, checks and measures mpich-secure.", "mpisecure");
    app.set_version_flag("--version", PACKAGE_STRING);

    bool info_as_json = false;
    auto* info = app.add_subcommand("info", "Print versions, provider, transports and settings");
    info->add_flag("--json", info_as_json, "Print JSON");

    KeygenOptions keygen_options;
    auto* keygen =
        app.add_subcommand("keygen", "Make a key file, for srun and for jobs that connect");
    keygen->add_option("--file", keygen_options.file, "Where to write it, if not where jobs look");
    keygen->add_flag("--force", keygen_options.force, "Replace a file that is there");
    keygen->add_flag("--json", keygen_options.json, "Print JSON");

    CheckOptions check_options;
    auto* check =
        app.add_subcommand("check", "Check which MPI a program would load, or test a cluster");
    describe_check(*check, check_options);

    BenchOptions bench_options;
    auto* bench =
        app.add_subcommand("bench", "Measure messages, overlap, matching and collectives");
    describe_bench(*bench, bench_options);

    MatchingOptions matching_options;
    auto* matching =
        app.add_subcommand("matching", "Show how large a matching engine a profiled job needs");
    describe_matching(*matching, matching_options);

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
        passed = check_options.of_cluster()
                     ? check_cluster(std::cout, check_options.cluster, check_options.json)
                     : check_program(std::cout, check_options.words[0], check_options.json);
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
