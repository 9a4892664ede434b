# One non-recursive Makefile for our code; MPICH keeps its own, under mpich/.

# maint/test sets WERROR=-Werror.
warnings = -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla $(WERROR)

AM_CPPFLAGS = -I$(srcdir)/netmod_secure -I$(srcdir)/src \
	-DMPISECURE_POLICY='"$(sysconfdir)/mpich-secure.policy"'
AM_CFLAGS = -std=gnu11 -fPIC $(warnings) -Wmissing-prototypes -fstack-protector-strong
AM_CXXFLAGS = -std=c++20 -fPIC -fvisibility=hidden $(warnings) -Wpedantic -Wold-style-cast \
	-Wnon-virtual-dtor -fstack-protector-strong \
	$(SODIUM_CFLAGS) $(GCRYPT_CFLAGS) $(OPENSSL_CFLAGS) $(IPSEC_MB_CFLAGS) $(UCX_CFLAGS) $(IBVERBS_CFLAGS)
AM_LDFLAGS = $(NO_LTO_FLAGS)
ARFLAGS = cr

noinst_LIBRARIES =
CLEANFILES =
EXTRA_DIST = autogen.sh .clang-format .clang-tidy $(addprefix maint/,bench bench-means debian-mirrors demo \
	fetch-source fetch-peers in-debian-13 layers.awk lint make-deb make-rpm set-up test unpack-mpich \
	benchmark/instructions.c benchmark/naive.c benchmark/plot benchmark/rig.bash benchmark/summary.jq \
	benchmark/nwchem benchmark/wide)

include netmod_secure/Makefile.mk
include src/libsodium/Makefile.mk
include src/mpich/Makefile.mk
include src/Makefile.mk
include test/Makefile.mk

# For maint/bench.
EXTRA_PROGRAMS = one-side simulate
one_side_SOURCES = maint/benchmark/one_side.cpp
one_side_LDADD = libcore.a $(cipher_libs)
simulate_SOURCES = maint/benchmark/simulator/simulate.cpp test/unit/support/simulated_baselines.cpp \
	test/unit/support/simulated_cluster.cpp
simulate_LDADD = libcore.a $(cipher_libs)
CLEANFILES += $(EXTRA_PROGRAMS)

all-local: mpich/built.stamp src/packaging/modulefile
