# Read after MPICH's top Makefile: links the netmod into libmpi.

# A response file keeps libtool from reordering the archives and their libraries,
# and from recording build paths in the installed libmpi.la.
external_ldflags += -Wc,@$(secure_builddir)/mpich/libmpi.flags
lib/libmpi.la: $(secure_builddir)/mpich/libmpi.flags \
	$(filter /%.a,$(file <$(secure_builddir)/mpich/libmpi.flags))

# It calls our PMIx client.
%mpir_pmi.lo: AM_CPPFLAGS += -I$(secure_srcdir)/netmod_secure

# The one-sided calls skip ch4, which would cut their counts to an int.
rma_bindings = $(secure_srcdir)/netmod_secure/ch4/rma/bindings.h
src/binding/c/rma/%.lo: AM_CPPFLAGS += -include $(rma_bindings)
$(wildcard src/binding/c/rma/*.lo): $(rma_bindings)

# At -O2, GCC leaves the loops of MPI_SUM and the other operations scalar. Each element stands
# alone, so vectors give the same bits.
src/mpi/coll/op/%.lo: AM_CFLAGS += -ftree-vectorize

# netmod_secure/ch4/file takes ROMIO's place. Only its headers are used.
SUBDIRS := $(filter-out src/mpi/romio,$(SUBDIRS))
mpi_convenience_libs =
nodist_include_HEADERS += src/mpi/romio/include/mpio.h src/mpi/romio/include/mpiof.h
src/mpi/romio/libromio.la:
	@touch $@

# The examples would be relinked with libmpi after every edit.
SUBDIRS := $(filter-out examples,$(SUBDIRS))

# The preprocessor flags that MPICH's own files get, for the glue.
secure_cppflags = $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) \
	-I$(top_srcdir)/src/mpid/ch4/netmod/secure -I$(top_srcdir)/src/mpi/datatype/typerep/dataloop
.PHONY: $(secure_builddir)/mpich/glue.flags
$(secure_builddir)/mpich/glue.flags:
	@echo $(filter -D%,$(secure_cppflags)) \
	  $(addprefix -isystem ,$(abspath $(patsubst -I%,%,$(filter -I%,$(secure_cppflags))))) >$@

include $(secure_srcdir)/netmod_secure/ch4/mpich5/links.mk
