# The core under a sanitizer, from a configured build folder:
#   make -f ../test/instrumented.mk instrumented/{address,thread}/{core,link}_test instrumented/fuzz/fuzzer
#   make -f ../test/instrumented.mk instrumented/address/bin/{mpiexec,hydra_pmi_proxy}
# Many files are compiled as one, which is several times quicker.

include Makefile
vpath %.cpp $(srcdir)
# Not cipher_libs itself, with which this make may link libmpi again.
core_libs = $(libcore_a_LIBADD) $(cipher_libs)

flags_address = -fsanitize=address,undefined -fno-sanitize-recover=all
flags_fuzz = $(flags_address) -fsanitize=fuzzer-no-link
flags_thread = -fsanitize=thread
instrument = clang++ -std=c++20 -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS $(flags_$(notdir $(@D)))

instrumented_sources = $(filter %.cpp,$(libcore_a_SOURCES) $(liblauncher_a_SOURCES) $(core_test_SOURCES)) \
	netmod_secure/bootstrap/card_server.cpp
simulation = $(filter test/unit/support/simulated_%,$(instrumented_sources))
sources_lower = $(filter $(addprefix netmod_secure/,base/% crypto/% keys/% net/% channel/%),$(instrumented_sources))
sources_upper = $(filter-out $(sources_lower) test/% src/%,$(instrumented_sources))
sources_tools = $(filter src/%,$(instrumented_sources))
sources_tests = $(filter test/%,$(instrumented_sources))
sources_links = $(filter %.cpp,$(libtransports_a_SOURCES))
sources_link_tests = $(filter %.cpp,$(link_test_SOURCES))
sources_targets = $(simulation) test/fuzz/targets.cpp
sources_mpiexec = $(filter %.cpp,$(libmpiexec_a_SOURCES))
sources_hydra_pmi_proxy = $(filter %.cpp,$(libproxy_a_SOURCES))

.SECONDEXPANSION:
.SECONDARY:
instrumented/%.o: AM_CPPFLAGS += -DMPISECURE_LIBDIR='"$(libdir)"'
instrumented/%.o: $$(sources_$$(notdir $$*)) $(wildcard $(addprefix $(srcdir)/,netmod_secure/*/*.h netmod_secure/*/*/*.h netmod_secure/*/*/*/*.h src/*/*.h src/*/*/*.h test/unit/*/*.h))
	@mkdir -p $(@D)
	printf '#include "%s"\n' $(filter %.cpp,$^) | $(instrument) -I. $(AM_CPPFLAGS) $(tool_paths) \
	  -I$(srcdir)/test/unit/support \
	  $(SODIUM_CFLAGS) $(GCRYPT_CFLAGS) $(OPENSSL_CFLAGS) $(IPSEC_MB_CFLAGS) $(MUNGE_CFLAGS) $(UCX_CFLAGS) $(IBVERBS_CFLAGS) \
	  $(GTEST_CFLAGS) -c -o $@ -x c++ -

instrumented/%/core_test: $$(addprefix instrumented/$$*/,tests.o lower.o upper.o tools.o)
	$(instrument) -o $@ $^ $(core_libs) $(GTEST_LIBS)

instrumented/%/link_test: $$(addprefix instrumented/$$*/,link_tests.o links.o lower.o upper.o)
	$(instrument) -o $@ $^ $(IBVERBS_LIBS) $(core_libs) $(GTEST_LIBS)

instrumented/fuzz/fuzzer: $(addprefix instrumented/fuzz/,targets.o lower.o upper.o tools.o)
	$(instrument) -fsanitize=fuzzer -o $@ $^ $(core_libs) $(filter-out -lgtest_main,$(GTEST_LIBS))

# Hydra's own files, and ours, under ASan. Hydra leaves some memory to the end of the process.
instrumented/address/mpiexec.o instrumented/address/hydra_pmi_proxy.o: AM_CPPFLAGS += @mpich/hydra-headers.flags
instrumented/address/bin/%: instrumented/address/%.o instrumented/address/tools.o mpich/built.stamp
	@mkdir -p $(@D)
	echo 'const char* __asan_default_options(void) { return "detect_leaks=0"; }' | clang -c -o $@.o -x c -
	$(MAKE) -C $(mpich_hydra) secure_sanitized_$* secure_output=$(abs_builddir)/$@ \
	  secure_objects='$(addprefix $(abs_builddir)/,$(filter %.o,$^) $@.o libcore.a) $(SODIUM_LIBS) $(LIBS)'
