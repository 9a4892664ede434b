# `make check` tests each layer without MPICH, then runs one job from the build tree.
# `make installcheck` runs one with the installation. maint/test runs the rest.

EXTRA_DIST += %D%/first-job %D%/installed-job %D%/conformance %D%/full %D%/fuzz %D%/hosts \
	%D%/arm.mk %D%/instrumented.mk %D%/model %D%/mpi %D%/packaging %D%/releases %D%/system %D%/verbs
TESTS = %D%/first-job
AM_TESTS_ENVIRONMENT = GTEST_COLOR=no; export GTEST_COLOR;

check_PROGRAMS = heat
heat_SOURCES = examples/heat.c
heat_CPPFLAGS = $(mpi_cppflags)
heat_LDFLAGS = $(mpi_ldflags)
heat_LDADD = -lmpi -lm
heat_DEPENDENCIES = mpich/built.stamp
$(heat_OBJECTS): mpich/configured.stamp

if HAVE_GTEST
check_PROGRAMS += core_test link_test
TESTS += core_test link_test
else
TESTS += %D%/no-googletest
endif
EXTRA_DIST += %D%/no-googletest

# Debugging information would double the time that these take to compile.
unit_cxxflags = $(AM_CXXFLAGS) $(GTEST_CFLAGS)
$(core_test_OBJECTS) $(link_test_OBJECTS): CXXFLAGS += -O1 -g0

core_test_SOURCES = \
	%D%/unit/adapters_test.cpp \
	%D%/unit/adaptive_test.cpp \
	%D%/unit/attack_test.cpp \
	%D%/unit/bursts_test.cpp \
	%D%/unit/card_cache_test.cpp \
	%D%/unit/channel_test.cpp \
	%D%/unit/collective_calls.cpp %D%/unit/collective_calls.h \
	%D%/unit/collective_scale_test.cpp \
	%D%/unit/collective_security_test.cpp \
	%D%/unit/collectives_test.cpp \
	%D%/unit/crypto_test.cpp \
	%D%/unit/helpers_test.cpp \
	%D%/unit/key_file_test.cpp \
	%D%/unit/key_store_test.cpp \
	%D%/unit/keys_test.cpp \
	%D%/unit/launcher_test.cpp \
	%D%/unit/link_ends.h \
	%D%/unit/many_peers_test.cpp \
	%D%/unit/match_test.cpp \
	%D%/unit/probe_test.cpp \
	%D%/unit/mpiexec_test.cpp \
	%D%/unit/protocol_test.cpp \
	%D%/unit/scheduler_test.cpp \
	%D%/unit/scope_test.cpp \
	%D%/unit/settings_test.cpp \
	%D%/unit/simulated_link.cpp %D%/unit/simulated_link.h \
	%D%/unit/shm_test.cpp \
	%D%/unit/simulated_baselines.cpp \
	%D%/unit/simulated_cluster.cpp %D%/unit/simulated_cluster.h \
	%D%/unit/simulated_job.cpp %D%/unit/simulated_job.h \
	%D%/unit/streams_test.cpp \
	%D%/unit/support.h \
	%D%/unit/tampering_test.cpp \
	%D%/unit/tcp_support.h %D%/unit/tcp_tampering_test.cpp %D%/unit/tcp_test.cpp \
	%D%/unit/threads_test.cpp \
	%D%/unit/watchdog_test.cpp \
	src/tool/adapter_warnings.cpp
core_test_CXXFLAGS = $(unit_cxxflags)
core_test_LDADD = libapi.a liblauncher.a libcore.a $(cipher_libs) $(GTEST_LIBS)

# Those that need UCX.
link_test_SOURCES = %D%/unit/link_contract_test.cpp %D%/unit/steering_test.cpp \
	%D%/unit/rdma_choice_test.cpp \
	%D%/unit/simulated_link.cpp
link_test_CXXFLAGS = $(unit_cxxflags)
link_test_LDADD = libtransports.a libcore.a $(ucx_libs) $(cipher_libs) $(GTEST_LIBS)

installcheck-local:
	$(srcdir)/%D%/installed-job '$(bindir)' $(srcdir)/examples/heat.c
