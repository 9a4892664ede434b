# `make check` tests each layer without MPICH, then runs one job from the build tree.
# `make installcheck` runs one with the installation. maint/test runs the rest.

EXTRA_DIST += %D%/first-job %D%/installed-job %D%/conformance %D%/full %D%/fuzz %D%/hosts \
	%D%/arm.mk %D%/instrumented.mk %D%/model %D%/mpi %D%/packaging %D%/releases %D%/system %D%/verbs \
	$(wildcard $(srcdir)/%D%/unit/support/*.h)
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
unit_cxxflags = $(AM_CXXFLAGS) $(GTEST_CFLAGS) -I$(srcdir)/%D%/unit/support
$(core_test_OBJECTS) $(link_test_OBJECTS): CXXFLAGS += -O1 -g0

core_test_SOURCES = \
	%D%/unit/channel/channel_test.cpp \
	%D%/unit/coll/collective_scale_test.cpp \
	%D%/unit/coll/collective_security_test.cpp \
	%D%/unit/coll/collectives_test.cpp \
	%D%/unit/crypto/crypto_test.cpp \
	%D%/unit/keys/card_cache_test.cpp \
	%D%/unit/keys/key_file_test.cpp \
	%D%/unit/keys/keys_test.cpp \
	%D%/unit/keys/scheduler_test.cpp \
	%D%/unit/launcher/control_test.cpp \
	%D%/unit/launcher/kvs_test.cpp \
	%D%/unit/launcher/mpiexec_test.cpp \
	%D%/unit/link/probe_test.cpp \
	%D%/unit/link/rdma_attack_test.cpp \
	%D%/unit/link/rdma_connection_test.cpp \
	%D%/unit/link/rdma_datagram_test.cpp \
	%D%/unit/link/rdma_ports_test.cpp \
	%D%/unit/link/shm_test.cpp \
	%D%/unit/link/tcp_tampering_test.cpp \
	%D%/unit/link/tcp_test.cpp \
	%D%/unit/match/match_test.cpp \
	%D%/unit/net/handshake_test.cpp \
	%D%/unit/protocol/adaptive_test.cpp \
	%D%/unit/protocol/attack_test.cpp \
	%D%/unit/protocol/bursts_test.cpp \
	%D%/unit/protocol/helpers_test.cpp \
	%D%/unit/protocol/losses_test.cpp \
	%D%/unit/protocol/many_peers_test.cpp \
	%D%/unit/protocol/one_sided_attack_test.cpp \
	%D%/unit/protocol/one_sided_epochs_test.cpp \
	%D%/unit/protocol/one_sided_layouts_test.cpp \
	%D%/unit/protocol/one_sided_parts_test.cpp \
	%D%/unit/protocol/one_sided_test.cpp \
	%D%/unit/protocol/protocol_test.cpp \
	%D%/unit/protocol/scope_test.cpp \
	%D%/unit/protocol/streams_test.cpp \
	%D%/unit/protocol/tampering_test.cpp \
	%D%/unit/protocol/threads_test.cpp \
	%D%/unit/runtime/progress_thread_test.cpp \
	%D%/unit/runtime/wait_policy_test.cpp \
	%D%/unit/settings/settings_test.cpp \
	%D%/unit/support/collective_calls.cpp \
	%D%/unit/support/simulated_baselines.cpp \
	%D%/unit/support/simulated_cluster.cpp \
	%D%/unit/support/simulated_fabric.cpp \
	%D%/unit/support/simulated_job.cpp \
	%D%/unit/support/simulated_link.cpp \
	%D%/unit/support/simulated_window.cpp \
	%D%/unit/tool/adapters_test.cpp \
	src/tool/adapter_warnings.cpp
core_test_CXXFLAGS = $(unit_cxxflags)
core_test_LDADD = libapi.a liblauncher.a libcore.a $(cipher_libs) $(GTEST_LIBS)

# Those that need UCX or libibverbs.
link_test_SOURCES = %D%/unit/link/link_contract_test.cpp %D%/unit/link/steering_test.cpp \
	%D%/unit/support/simulated_link.cpp
if HAVE_IBVERBS
link_test_SOURCES += %D%/unit/link/adapter_attack_test.cpp
endif
link_test_CXXFLAGS = $(unit_cxxflags)
link_test_LDADD = libtransports.a libcore.a $(IBVERBS_LIBS) $(cipher_libs) $(GTEST_LIBS)

installcheck-local:
	$(srcdir)/%D%/installed-job '$(bindir)' $(srcdir)/examples/heat.c
