if HAVE_SLURM
spankexecdir = $(pkglibdir)
spankexec_PROGRAMS = spank.so
spank_so_SOURCES = %D%/spank.c
spank_so_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS) -D_GNU_SOURCE \
	-DMPISECURE_LIBDIR='"$(libdir)"'
# The Slurm program that loads it has the functions that it calls.
spank_so_LDFLAGS = -shared
# That file changes with the prefix.
$(spank_so_OBJECTS): mpich/options
endif
