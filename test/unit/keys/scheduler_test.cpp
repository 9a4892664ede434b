#include "keys/key_file.h"
#include "keys/scheduler.h"
#include "keys/secret_exchange.h"
#include "keys/slurm_conf.h"
#include "support.h"

#include <filesystem>
#include <fstream>
#include <set>

namespace mpisecure {
namespace {

class Scheduler : public testing::Test {
  protected:
    using Variables = std::initializer_list<std::pair<const char*, const char*>>;

    void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
    void TearDown() override {
        only({});
        std::filesystem::remove_all(folder);
    }

    void only(Variables variables) {
        for (const char* name : std::exchange(names, {}))
            unsetenv(name);
        also(variables);
    }
    void also(Variables variables) {
        for (const auto& [name, value] : variables) {
            setenv(name, value, 1);
            names.push_back(name);
        }
    }
    void in_step() {
        only({{"SLURM_JOB_ID", "12"},
              {"SLURM_STEP_ID", "3"},
              {"SLURM_STEP_NUM_TASKS", "2"},
              {"SLURM_PROCID", "0"}});
    }

    SlurmAuthentication authentication_in(std::string_view text) const {
        std::ofstream(folder + "/slurm.conf") << text;
        return read_slurm_authentication(folder + "/slurm.conf");
    }

    std::vector<const char*> names;
    std::string folder = testing::TempDir() + "scheduler.XXXXXX";
};

TEST_F(Scheduler, TellsTheNearestLauncher) {
    in_step();
    EXPECT_TRUE(started_by_srun() && !started_with_pmix());
    also({{"PMIX_NAMESPACE", "slurm.pmix.12.3"}});
    EXPECT_TRUE(started_by_srun() && started_with_pmix());
    also({{"PMIX_NAMESPACE", "1234"}, {"OMPI_COMM_WORLD_SIZE", "4"}});
    EXPECT_TRUE(!started_by_srun() && started_with_pmix());
    EXPECT_TRUE(fails_with({"has 1 ranks", "says 4"}, [] { check_pmix_job_size(1); }));
    also({{"PMI_FD", "5"}, {"MPI_LOCALNRANKS", "1"}});
    EXPECT_TRUE(!started_by_srun() && !started_with_pmix());
}

TEST_F(Scheduler, NamesEachJobAndStepApart) {
    in_step();
    std::set<std::string> all = {name_of_job({"job", 0, 2}), name_of_job({"job.2", 0, 2}),
                                 name_of_allocation()};
    for (const char* name : {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT",
                             "SLURM_CLUSTER_NAME", "PMIX_NAMESPACE"}) {
        in_step();
        also({{name, "7"}});
        all.insert(name_of_job({"job", 0, 2}));
    }
    EXPECT_EQ(all.size(), 8U);
}

TEST_F(Scheduler, RefusesAProcessManagerThatDisagreesWithSlurm) {
    in_step();
    EXPECT_TRUE(fails_with({"rank 1 of 2", "task 0 of 2"}, [] { name_of_job({"job", 1, 2}); }));
    EXPECT_TRUE(fails_with({"rank 0 of 3", "task 0 of 2"}, [] { name_of_job({"job", 0, 3}); }));
}

TEST_F(Scheduler, GivesAStepItsOwnSecretFromAKeyFileEvenIfItsNumbersRepeat) {
    const std::string path = folder + "/key";
    write_key_file(path, secret_of(9), false);
    in_step();
    SecretExchange step({"job", 0, 2}, path);
    const std::string announcement = step.announce();
    const Buffer secret = copy_of(step.accept(announcement).view());
    EXPECT_NE(copy_of(step.accept(step.announce()).view()), secret);
    also({{"SLURM_STEP_ID", "4"}});
    EXPECT_NE(copy_of(SecretExchange({"job", 0, 2}, path).accept(announcement).view()), secret);
}

TEST_F(Scheduler, GivesEachJobOfAnotherLauncherItsOwnSecret) {
    const std::string path = folder + "/key";
    write_key_file(path, secret_of(9), false);
    SecretExchange first({"job", 0, 2}, path);
    SecretExchange second({"job", 1, 2}, path);
    const std::string announcement = first.announce();
    const Buffer secret = copy_of(first.accept(announcement).view());
    EXPECT_EQ(copy_of(second.accept(announcement).view()), secret);
    EXPECT_NE(copy_of(first.accept(first.announce()).view()), secret);
    for (std::size_t size = 0; size < announcement.size(); ++size)
        EXPECT_TRUE(fails_with({"authentication failed"},
                               [&] { (void)second.accept(announcement.substr(0, size)); }));
}

TEST_F(Scheduler, GivesEachLaunchOfMpiexecItsOwnSecretInWordsThatSurviveAShell) {
    const std::string path = folder + "/key";
    write_key_file(path, secret_of(9), false);
    SecretExchange exchange(false, path);
    const std::string announcement = exchange.announce();
    EXPECT_EQ(announcement.find_first_not_of("0123456789abcdefikly-:"), std::string::npos);
    const std::string zeros =
        concat("7:key-file:", std::string(64, '0'), ":", fingerprint_of(secret_of(9)));
    // As in doc/protocol.md.
    EXPECT_EQ(hex_of(exchange.accept(zeros).view()),
              "ee3ba3dc1358c3d0cd18f3ebc5549e4aa5fa513f13747a72a02b09fe7899cbe7");
    EXPECT_NE(hex_of(exchange.accept(announcement).view()), hex_of(exchange.accept(zeros).view()));
    EXPECT_TRUE(fails_with({"mpiexec has wire version 1, and this process 7"},
                           [&] { exchange.accept("1:stdin"); }));
    write_key_file(path, secret_of(8), true);
    EXPECT_TRUE(fails_with({"the key files differ", fingerprint_of(secret_of(8))},
                           [&] { SecretExchange(false, path).accept(zeros); }));
}

TEST_F(Scheduler, ReadsSlurmConf) {
    EXPECT_EQ(read_slurm_authentication(folder + "/none").type, "auth/munge");
    EXPECT_EQ(authentication_in("#AuthType=auth/none\nAuthAltTypes=auth/jwt\n").type, "auth/munge");
    EXPECT_EQ(authentication_in("A=b authtype = \"auth/slurm\" # AuthType=x\n").type, "auth/slurm");
    EXPECT_EQ(authentication_in("AuthType=munge").type, "auth/munge");
    EXPECT_EQ(authentication_in("AuthType=slurm").type, "auth/slurm");
    EXPECT_EQ(authentication_in("AuthInfo=ttl=9,socket=/a/b,cred_expire=1").socket, "/a/b");
    EXPECT_EQ(authentication_in("AuthInfo=/a/b").socket, "/a/b");
    EXPECT_EQ(authentication_in("AuthInfo=ttl=9").socket, "");
    std::ofstream(folder + "/more") << "AuthInfo=socket=/c\nInclude more\n";
    EXPECT_EQ(authentication_in("include more").socket, "/c");
    EXPECT_EQ(authentication_in("ClusterName=OR\ninclude m%ce").socket, "/c");
}

} // namespace
} // namespace mpisecure
