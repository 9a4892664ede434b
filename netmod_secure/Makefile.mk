# libtransports.a is all that needs libibverbs, so most tests, and mpiexec, link without it.
netmod_archives = libglue.a libapi.a libcore.a libtransports.a
noinst_LIBRARIES += $(netmod_archives)
cipher_libs = $(IPSEC_MB_LIBS) $(GCRYPT_LIBS) $(OPENSSL_LIBS) $(SODIUM_LIBS)
EXTRA_DIST += $(wildcard $(srcdir)/%D%/*/*.h $(srcdir)/%D%/*/*/*.h $(srcdir)/%D%/*/*/*/*.h)

libcore_a_SOURCES = \
	%D%/base/ancestors.cpp \
	%D%/base/block_pool.cpp \
	%D%/base/child_process.cpp \
	%D%/base/descriptor.cpp \
	%D%/base/io.cpp \
	%D%/base/memory_file.cpp \
	%D%/base/spare_cores.cpp \
	%D%/channel/forwarded_block.cpp \
	%D%/channel/opener.cpp \
	%D%/channel/sealer.cpp \
	%D%/channel/wire.cpp \
	%D%/crypto/aegis_provider.cpp \
	%D%/crypto/cipher.cpp \
	%D%/crypto/cipher_thread_pool.cpp \
	%D%/crypto/guarded.cpp \
	%D%/crypto/key_state.cpp \
	%D%/crypto/keystream.cpp \
	%D%/crypto/primitives.cpp \
	%D%/crypto/providers.cpp \
	%D%/crypto/secret.cpp \
	%D%/crypto/self_test.cpp \
	%D%/crypto/sodium_provider.cpp \
	%D%/crypto/traces.cpp \
	%D%/match/keyed_queues.cpp \
	%D%/match/match_queues.cpp \
	%D%/match/search_log.cpp \
	%D%/protocol/block_cipher.cpp \
	%D%/protocol/counters.cpp \
	%D%/protocol/ending/disconnects.cpp \
	%D%/protocol/ending/termination_detector.cpp \
	%D%/protocol/engine.cpp \
	%D%/protocol/flow/eager_limits.cpp \
	%D%/protocol/flow/grants.cpp \
	%D%/protocol/peer_table.cpp \
	%D%/protocol/receive/inbox.cpp \
	%D%/protocol/receive/parallel_open.cpp \
	%D%/protocol/receive/receiver.cpp \
	%D%/protocol/receive/sink.cpp \
	%D%/protocol/receive/unexpected_messages.cpp \
	%D%/protocol/rma/origin.cpp \
	%D%/protocol/rma/runs.cpp \
	%D%/protocol/rma/server.cpp \
	%D%/protocol/rma/window.cpp \
	%D%/protocol/rma/window_access.cpp \
	%D%/protocol/rma/window_epochs.cpp \
	%D%/protocol/rma/window_memory.cpp \
	%D%/protocol/send/bursts.cpp \
	%D%/protocol/send/outbox.cpp \
	%D%/protocol/send/sender.cpp \
	%D%/protocol/send/sender_records.cpp \
	%D%/protocol/send/stream_queue.cpp \
	%D%/runtime/progress_thread.cpp \
	%D%/runtime/wait_policy.cpp \
	%D%/settings/policy.cpp \
	%D%/settings/setting_value.cpp \
	%D%/settings/settings.cpp
# That file changes with the prefix.
%D%/settings/policy.$(OBJEXT): mpich/options
if HAVE_IPSEC_MB
libcore_a_SOURCES += %D%/crypto/ipsec_mb_provider.cpp
endif
if HAVE_GCRYPT
libcore_a_SOURCES += %D%/crypto/gcrypt_provider.cpp
endif
if HAVE_OPENSSL
libcore_a_SOURCES += %D%/crypto/openssl_provider.cpp
endif

libapi_a_SOURCES = \
	%D%/api/collectives.cpp \
	%D%/api/entry.cpp \
	%D%/api/windows.cpp \
	%D%/bootstrap/card_exchange.cpp \
	%D%/bootstrap/card_server.cpp \
	%D%/bootstrap/cipher_choice.cpp \
	%D%/bootstrap/credentials.cpp \
	%D%/bootstrap/lone_process.cpp \
	%D%/bootstrap/mpi_port_handshakes.cpp \
	%D%/bootstrap/mpi_port_name.cpp \
	%D%/bootstrap/mpi_ports.cpp \
	%D%/bootstrap/pmix_client.cpp \
	%D%/bootstrap/proxy_client.cpp \
	%D%/bootstrap/service_names.cpp \
	%D%/bootstrap/singleton.cpp \
	%D%/runtime/profile_file.cpp \
	%D%/runtime/runtime.cpp \
	%D%/runtime/runtime_waiting.cpp
%D%/bootstrap/pmix_client.$(OBJEXT): AM_CPPFLAGS += $(PMIX_CFLAGS)
%D%/bootstrap/singleton.$(OBJEXT): AM_CPPFLAGS += -DMPISECURE_BINDIR='"$(bindir)"'
%D%/bootstrap/singleton.$(OBJEXT): mpich/options

libglue_a_SOURCES = \
	%D%/ch4/file/access.c \
	%D%/ch4/file/calls.c \
	%D%/ch4/file/common_folder.c \
	%D%/ch4/file/disk.c \
	%D%/ch4/file/handle.c \
	%D%/ch4/file/hints.c \
	%D%/ch4/file/open.c \
	%D%/ch4/file/pointers.c \
	%D%/ch4/file/progress.c \
	%D%/ch4/file/set_view.c \
	%D%/ch4/file/stream.c \
	%D%/ch4/file/transfer.c \
	%D%/ch4/file/two_phase.c \
	%D%/ch4/file/type_in_file.c \
	%D%/ch4/file/view.c \
	%D%/ch4/rma/access.c \
	%D%/ch4/rma/elements.c \
	%D%/ch4/rma/epochs.c \
	%D%/ch4/rma/hints.c \
	%D%/ch4/rma/memory.c \
	%D%/ch4/rma/runs.c \
	%D%/ch4/rma/windows.c \
	%D%/ch4/secure_attributes.c \
	%D%/ch4/secure_collective_calls.c \
	%D%/ch4/secure_collectives.c \
	%D%/ch4/secure_datatype.c %D%/ch4/secure_datatype.h \
	%D%/ch4/secure_errhandler.c \
	%D%/ch4/secure_error.c \
	%D%/ch4/secure_external32.c \
	%D%/ch4/secure_hooks.c \
	%D%/ch4/secure_init.c \
	%D%/ch4/secure_names.c \
	%D%/ch4/secure_nesting.c \
	%D%/ch4/secure_partitioned.c \
	%D%/ch4/secure_pmi.c \
	%D%/ch4/secure_ports.c \
	%D%/ch4/secure_pt2pt.c \
	%D%/ch4/secure_reduction.c \
	%D%/ch4/secure_sessions.c \
	%D%/ch4/secure_signature.c %D%/ch4/secure_signature.h \
	%D%/ch4/secure_table.c \
	%D%/ch4/secure_threads.c \
	%D%/ch4/secure_variables.c \
	%D%/ch4/secure_worlds.c
libglue_a_CPPFLAGS = @mpich/glue.flags $(AM_CPPFLAGS) -I$(srcdir)/%D%/ch4
# ch4 fixes the signatures, whatever a netmod needs of them.
libglue_a_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -Wno-unused-parameter
$(libglue_a_OBJECTS): mpich/glue.flags

include %D%/audit/Makefile.mk
include %D%/ch4/mpich5/Makefile.mk
include %D%/coll/Makefile.mk
include %D%/keys/Makefile.mk
include %D%/link/Makefile.mk
include %D%/net/Makefile.mk

# Link-time optimisation is for the way that a message takes. Code that handles keys stays out,
# because wipe_traces() reaches only the frames of functions that have returned.
lto_folders = api/% runtime/% bootstrap/% channel/% link/% net/% match/% protocol/% base/%
$(filter $(addprefix %D%/,$(lto_folders)),$(libcore_a_OBJECTS) $(libtransports_a_OBJECTS) \
	$(libapi_a_OBJECTS)): AM_CXXFLAGS += $(LTO_FLAGS)
$(libglue_a_OBJECTS): AM_CFLAGS += $(LTO_FLAGS)
