# Read after Hydra's Makefile: links our launcher code into its programs.

AM_CPPFLAGS += -I$(secure_srcdir)/src
external_ldflags += -Wc,@$(secure_builddir)/mpich/hydra.flags
$(bin_PROGRAMS): $(secure_builddir)/mpich/hydra.flags \
	$(filter /%.a,$(file <$(secure_builddir)/mpich/hydra.flags))
