# The core and its unit tests for aarch64, from a configured build folder:
#   ../maint/fetch-peers peers arm64 && make -f ../test/arm.mk instrumented/aarch64/core_test
# qemu-aarch64 -L /usr/aarch64-linux-gnu runs them. OpenSSL is the fast cipher, since ipsec-mb is for x86.

include $(dir $(lastword $(MAKEFILE_LIST)))instrumented.mk

arm_root = $(or $(SECURE_PEERS),peers)/arm64/usr
instrument = aarch64-linux-gnu-g++ -std=c++20 -O1 -Wno-subobject-linkage -Iinstrumented/aarch64 \
	$(addprefix -isystem $(arm_root)/include/,. aarch64-linux-gnu) -L$(arm_root)/lib/aarch64-linux-gnu
core_libs = -l:libcrypto.a -l:libsodium.a
sources_lower := $(filter-out %/ipsec_mb_provider.cpp %/gcrypt_provider.cpp,$(sources_lower))
sources_upper := $(filter-out %/ipsec_mb_provider.cpp %/gcrypt_provider.cpp,$(sources_upper))

instrumented/aarch64/config.h: config.h
	@mkdir -p $(@D)
	grep -vE 'HAVE_IPSEC_MB|HAVE_GCRYPT|AEGIS' $< >$@
$(addprefix instrumented/aarch64/,tests.o lower.o upper.o tools.o): instrumented/aarch64/config.h
