# The fabric is an archive of its own so that tests can link a simulated one.
netmod_archives = libglue.a libapi.a libcore.a libfabric.a
noinst_LIBRARIES += $(netmod_archives)
cipher_libs = $(IPSEC_MB_LIBS) $(OPENSSL_LIBS) $(SODIUM_LIBS)
fabric_libs = $(UCX_LIBS) $(IBVERBS_LIBS)
EXTRA_DIST += $(wildcard $(srcdir)/%D%/*/*.h)

libcore_a_SOURCES = \
	%D%/base/block_pool.cpp \
	%D%/base/io.cpp \
	%D%/base/silence_watch.cpp \
	%D%/base/sockets.cpp \
	%D%/base/spare_cores.cpp \
	%D%/channel/forwarded_block.cpp \
	%D%/channel/opener.cpp \
	%D%/channel/sealer.cpp \
	%D%/channel/shared_blocks.cpp \
	%D%/channel/wire.cpp \
	%D%/coll/choice.cpp \
	%D%/coll/collective.cpp \
	%D%/coll/exchange.cpp \
	%D%/coll/grouping.cpp \
	%D%/coll/relay.cpp \
	%D%/coll/comm_view.cpp \
	%D%/crypto/cipher_thread_pool.cpp \
	%D%/crypto/guarded.cpp \
	%D%/crypto/keystream.cpp \
	%D%/crypto/primitives.cpp \
	%D%/crypto/providers.cpp \
	%D%/crypto/secret.cpp \
	%D%/crypto/self_test.cpp \
	%D%/crypto/sodium_provider.cpp \
	%D%/crypto/traces.cpp \
	%D%/keys/card.cpp \
	%D%/keys/card_store.cpp \
	%D%/keys/job_secret.cpp \
	%D%/keys/key_file.cpp \
	%D%/keys/key_schedule.cpp \
	%D%/keys/scheduler.cpp \
	%D%/match/keyed_queues.cpp \
	%D%/match/match_queues.cpp \
	%D%/match/search_log.cpp \
	%D%/protocol/unexpected_messages.cpp \
	%D%/protocol/counters.cpp \
	%D%/protocol/eager_limits.cpp \
	%D%/protocol/engine.cpp \
	%D%/protocol/disconnects.cpp \
	%D%/protocol/grants.cpp \
	%D%/protocol/inbox.cpp \
	%D%/protocol/parallel_open.cpp \
	%D%/protocol/outbox.cpp \
	%D%/protocol/peer_table.cpp \
	%D%/protocol/receiver.cpp \
	%D%/protocol/sender.cpp \
	%D%/protocol/sender_records.cpp \
	%D%/protocol/termination_detector.cpp \
	%D%/protocol/sink.cpp \
	%D%/protocol/watchdog.cpp \
	%D%/settings/policy.cpp \
	%D%/settings/setting_value.cpp \
	%D%/settings/settings.cpp
# That file changes with the prefix.
%D%/settings/policy.$(OBJEXT): mpich/options
if HAVE_IPSEC_MB
libcore_a_SOURCES += %D%/crypto/ipsec_mb_provider.cpp
endif
if HAVE_OPENSSL
libcore_a_SOURCES += %D%/crypto/openssl_provider.cpp
endif

libfabric_a_SOURCES = \
	%D%/fabric/adapters.cpp \
	%D%/fabric/tcp_watch.cpp \
	%D%/fabric/ucx_fabric.cpp \
	%D%/fabric/ucx_transports.cpp \
	%D%/fabric/ucx_worker.cpp

libapi_a_SOURCES = \
	%D%/api/card_server.cpp \
	%D%/api/core.cpp \
	%D%/api/credentials.cpp \
	%D%/api/wait_policy.cpp \
	%D%/api/ports.cpp \
	%D%/api/profile_file.cpp \
	%D%/api/runtime.cpp

libglue_a_SOURCES = \
	%D%/ch4/secure_active.c \
	%D%/ch4/secure_collectives.c \
	%D%/ch4/secure_datatype.c \
	%D%/ch4/secure_error.c \
	%D%/ch4/secure_generic.c \
	%D%/ch4/secure_hooks.c \
	%D%/ch4/secure_init.c \
	%D%/ch4/secure_pmi.c \
	%D%/ch4/secure_pt2pt.c \
	%D%/ch4/secure_table.c \
	%D%/ch4/secure_threads.c \
	%D%/ch4/secure_variables.c \
	%D%/ch4/secure_worlds.c
libglue_a_CPPFLAGS = @mpich/glue.flags $(AM_CPPFLAGS) -I$(srcdir)/%D%/ch4
# ch4 fixes the signatures, whatever a netmod needs of them.
libglue_a_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -Wno-unused-parameter
$(libglue_a_OBJECTS): mpich/glue.flags
