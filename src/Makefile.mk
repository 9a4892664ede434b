noinst_LIBRARIES += libinspect.a
libinspect_a_SOURCES = \
	%D%/inspect/elf_file.cpp %D%/inspect/elf_file.h \
	%D%/inspect/loader.cpp %D%/inspect/loader.h \
	%D%/inspect/subprocess.cpp %D%/inspect/subprocess.h

bin_PROGRAMS = mpisecure
mpisecure_SOURCES = \
	%D%/tool/adapter_warnings.cpp %D%/tool/adapter_warnings.h \
	%D%/tool/bench.cpp %D%/tool/bench.h \
	%D%/tool/check_cluster.cpp %D%/tool/check_cluster.h \
	%D%/tool/check_environment.cpp %D%/tool/check_environment.h \
	%D%/tool/check_program.cpp %D%/tool/check_program.h \
	%D%/tool/check_traffic.cpp %D%/tool/check_traffic.h \
	%D%/tool/cipher_advice.cpp %D%/tool/cipher_advice.h \
	%D%/tool/environment_files.cpp %D%/tool/environment_files.h \
	%D%/tool/findings.h \
	%D%/tool/host_jobs.cpp %D%/tool/host_jobs.h \
	%D%/tool/host_list.cpp %D%/tool/host_list.h \
	%D%/tool/info.cpp %D%/tool/info.h \
	%D%/tool/json.h \
	%D%/tool/keygen.cpp %D%/tool/keygen.h \
	%D%/tool/main.cpp \
	%D%/tool/matching.cpp %D%/tool/matching.h \
	%D%/tool/mpi_use.cpp %D%/tool/mpi_use.h \
	%D%/tool/search_path.cpp %D%/tool/search_path.h
tool_paths = -DMPISECURE_BINDIR='"$(bindir)"' -DMPISECURE_LIBDIR='"$(libdir)"' \
	-DMPISECURE_MEASURE='"$(pkglibexecdir)/mpisecure-measure"' \
	-DMPISECURE_REFEREE='"$(pkglibexecdir)/mpisecure-referee"' \
	-DMPISECURE_TRAFFIC='"$(pkglibexecdir)/mpisecure-traffic"'
mpisecure_CPPFLAGS = $(AM_CPPFLAGS) $(tool_paths)
mpisecure_LDADD = libinspect.a liblauncher.a libtransports.a libcore.a $(IBVERBS_LIBS) $(cipher_libs) -ldl
mpisecure_LDFLAGS = $(AM_LDFLAGS) -pthread
# That file changes with the prefix.
$(addprefix %D%/tool/mpisecure-,bench.o check_cluster.o check_program.o check_traffic.o \
	host_jobs.o search_path.o): mpich/options

# For programs that use MPI before it is installed.
mpi_cppflags = $(addprefix -isystem mpich/,build/src/include source/src/include \
	build/src/mpi/romio/include)
mpi_ldflags = -Lmpich/build/lib/.libs -Wl,--enable-new-dtags,-rpath,'$(libdir)' $(link_paths)

pkglibexec_PROGRAMS += mpisecure-measure
measure_sources = \
	%D%/tool/measure/collectives.c %D%/tool/measure/interference.c \
	%D%/tool/measure/main.c %D%/tool/measure/matching.c %D%/tool/measure/measure.h \
	%D%/tool/measure/one_sided.c %D%/tool/measure/overlap.c %D%/tool/measure/pairs.c \
	%D%/tool/measure/results.c
mpisecure_measure_SOURCES = $(measure_sources)
mpisecure_measure_CPPFLAGS = $(mpi_cppflags)
mpisecure_measure_LDFLAGS = $(mpi_ldflags) -pthread
mpisecure_measure_LDADD = -lmpi
mpisecure_measure_DEPENDENCIES = mpich/built.stamp
$(mpisecure_measure_OBJECTS): mpich/configured.stamp

pkglibexec_PROGRAMS += mpisecure-traffic
mpisecure_traffic_SOURCES = \
	%D%/tool/traffic/contents.c %D%/tool/traffic/histogram.c %D%/tool/traffic/main.c \
	%D%/tool/traffic/mixed.c %D%/tool/traffic/pairs.c %D%/tool/traffic/traffic.h
mpisecure_traffic_CPPFLAGS = $(mpi_cppflags)
mpisecure_traffic_LDFLAGS = $(mpi_ldflags)
mpisecure_traffic_LDADD = -lmpi -lm
mpisecure_traffic_DEPENDENCIES = mpich/built.stamp
$(mpisecure_traffic_OBJECTS): mpich/configured.stamp

measuredir = $(pkgdatadir)/measure
measure_DATA = $(measure_sources)
dist_doc_DATA = COPYRIGHT README.md SECURITY.md
dist_pkgdata_DATA = examples/bucket_sort.c examples/conjugate_gradient.c examples/fft.c examples/heat.c
manualdir = $(docdir)/doc
dist_manual_DATA = $(wildcard $(srcdir)/doc/*)

dist_man_MANS = %D%/man/mpisecure.1
nodist_man_MANS = %D%/man/mpich-secure-settings.7
EXTRA_DIST += %D%/man/settings.awk
CLEANFILES += $(nodist_man_MANS)
%D%/man/mpich-secure-settings.7: %D%/man/settings.awk doc/settings.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -f $^ >$@

include %D%/guard/Makefile.mk
include %D%/launcher/Makefile.mk
include %D%/packaging/Makefile.mk
include %D%/spank/Makefile.mk
