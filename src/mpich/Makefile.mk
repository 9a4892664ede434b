# Fetches, patches, configures, builds and installs MPICH.

# In the order of their numbers, whichever folder has them.
patch_folders = $(srcdir)/src/patches/fixes $(srcdir)/src/patches/hooks
mpich_patches = $(foreach name,$(sort $(notdir $(wildcard $(patch_folders:=/*.patch)))), \
	$(wildcard $(patch_folders:=/$(name))))
mpich_tarball = $(or $(MPICH_TARBALL),mpich/mpich-$(MPICH_VERSION).tarball)
mpich_hydra = mpich/build/src/pm/hydra
EXTRA_DIST += src/man/mpiexec.1 src/patches src/mpich/hydra.mk src/mpich/libmpi.mk src/mpich/libmpi.map

# A linker with a sysroot, such as conda-forge's, does not follow libmpi's own run path when it
# links a program. So mpicc is told those folders.
comma = ,
run_paths = $(filter -Wl$(comma)-rpath$(comma)%,$(LDFLAGS) $(IBVERBS_LIBS) $(cipher_libs))
link_paths = $(subst -rpath$(comma),-rpath-link$(comma),$(run_paths))

# With no shared-memory module, ranks on one node talk through the netmod too.
# The dataloop engine packs from any offset without a copy of the whole message.
mpich_options = \
	--prefix='$(prefix)' --exec-prefix='$(exec_prefix)' --bindir='$(bindir)' \
	--libdir='$(libdir)' --includedir='$(includedir)' --sysconfdir='$(sysconfdir)' \
	--datarootdir='$(datarootdir)' --mandir='$(mandir)' --docdir='$(docdir)/mpich' \
	--with-custom-version-string='$(PACKAGE_STRING)' \
	--with-device=ch4:secure --disable-ch4-netmod-inline --with-ch4-shmmods=none \
	--with-datatype-engine=dataloop --without-yaksa --enable-thread-cs=global \
	--without-hcoll --without-cuda --without-hip --without-ze --with-pm=hydra \
	--disable-static --disable-maintainer-mode --disable-dependency-tracking \
	--enable-fortran=$(if $(FC),all,no) CC='$(CC)' CXX='$(CXX)' $(if $(FC),FC='$(FC)' F77='$(FC)') \
	FFLAGS='$(MPIF_FLAGS)' FCFLAGS='$(MPIF_FLAGS)' CFLAGS= CXXFLAGS= CPPFLAGS= \
	LDFLAGS=$(if $(link_paths),'$(link_paths)') \
	MPICHLIB_CFLAGS='$(USER_CFLAGS)' MPICHLIB_CXXFLAGS='$(USER_CXXFLAGS)' \
	MPICHLIB_FFLAGS='$(USER_FCFLAGS)' MPICHLIB_FCFLAGS='$(USER_FCFLAGS)' \
	MPICHLIB_CPPFLAGS='$(CPPFLAGS)' MPICHLIB_LDFLAGS='$(LDFLAGS)' $(MPICH_OPTIONS)

# Writes standard input to the target only if it differs, so that a rerun of our
# configure does not rebuild MPICH.
update_target = { $(MKDIR_P) $(@D) && cat >$@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }; }

mpich/mpich-$(MPICH_VERSION).tarball:
	$(AM_V_GEN)$(MKDIR_P) mpich && $(srcdir)/maint/fetch-source mpich $@

mpich/options: Makefile
	@echo "$(mpich_options)" | $(update_target)

mpich/unpacked.stamp: $(mpich_tarball) $(patch_folders) $(mpich_patches)
	$(AM_V_GEN)$(srcdir)/maint/unpack-mpich $(mpich_tarball) mpich $(mpich_patches) && touch $@

# Given Slurm's header, Hydra would link libslurm, whose name changes with each release of Slurm.
mpich/configured.stamp: mpich/unpacked.stamp mpich/options
	$(AM_V_GEN)cmp -s mpich/options mpich/build/options || { \
	  echo "Configuring MPICH; the log is mpich/configure.log"; \
	  rm -rf mpich/build && mkdir mpich/build && \
	  (cd mpich/build && MAKEFLAGS= ../source/configure --without-slurm $(mpich_options)) \
	    >mpich/configure.log 2>&1 || { tail -n 20 mpich/configure.log; exit 1; }; \
	  cp mpich/options mpich/build/options; }
	@touch $@

# GNU make reads GNUmakefile in preference to Makefile, which lets us add our
# archives to MPICH's links without regenerating its build system.
mpich_hook = printf 'secure_builddir = %s\nsecure_srcdir = %s\ninclude Makefile\ninclude %s\n' \
	'$(abs_builddir)' '$(abs_srcdir)' '$(abs_srcdir)/src/mpich/$(1)' >$(2)/GNUmakefile

mpich/glue.flags: mpich/configured.stamp $(srcdir)/src/mpich/libmpi.mk
	$(AM_V_GEN)$(call mpich_hook,libmpi.mk,mpich/build) && $(call mpich_hook,hydra.mk,$(mpich_hydra))
	@$(MAKE) -C mpich/build --no-print-directory $(abs_builddir)/$@

mpich/hydra-headers.flags: mpich/glue.flags
	@$(MAKE) -C $(mpich_hydra) --no-print-directory $(abs_builddir)/$@

# The glue exports the MPI_File functions, and hides the rest itself.
mpich/libmpi.flags: Makefile
	@echo -Wl,--start-group $(addprefix $(abs_builddir)/,$(netmod_archives)) -Wl,--end-group \
	  -Wl,--exclude-libs,$(subst $(eval) ,:,$(filter-out libglue.a,$(netmod_archives))) \
	  $(LTO_FLAGS) -Wl,--version-script,$(abs_srcdir)/src/mpich/libmpi.map \
	  $(IBVERBS_LIBS) $(cipher_libs) $(LIBS) -lstdc++ -pthread | $(update_target)

# libtool puts these ahead of the Hydra archives that call them.
mpich/hydra.flags: Makefile
	@echo -Wl,--whole-archive $(abs_builddir)/liblauncher.a -Wl,--no-whole-archive \
	  $(abs_builddir)/libcore.a $(NO_LTO_FLAGS) $(SODIUM_LIBS) $(LIBS) -lstdc++ -pthread | $(update_target)

mpich/built.stamp: mpich/glue.flags mpich/libmpi.flags mpich/hydra.flags $(netmod_archives) liblauncher.a \
		$(hydra_archives)
	@echo "Building MPICH; the log is mpich/make.log"
	@$(MAKE) -C mpich/build >mpich/make.log 2>&1 || { tail -n 30 mpich/make.log; exit 1; }
	@touch $@

# Links, as name:target. Debian's binaries ask for MPICH by the first three.
compatible_names = libmpich.so.12:libmpi.so.12 libmpichcxx.so.12:libmpicxx.so.12 \
	pkgconfig/mpi.pc:mpich.pc $(if $(FC),libmpichfort.so.12:libmpifort.so.12 \
	pkgconfig/mpich-fort.pc:mpich-secure-fort.pc pkgconfig/mpi-fort.pc:mpich-secure-fort.pc)

# $(call derive_pc,NAME,FLAGS FOR THE LINKER,FLAGS FOR THE COMPILER): MPICH's own file knows only C.
derive_pc = cd '$(DESTDIR)$(libdir)/pkgconfig' && rm -f $(1).pc && \
	sed 's|^Name: .*|Name: $(1)|; /^Libs:/s| -lmpi | $(2)&|; s|^Cflags:|& $(3)|' mpich.pc >$(1).pc && \
	chmod 644 $(1).pc
# By their paths, because CMake passes this flag on without the -L before it.
bindings = $${libdir}/libmpicxx.so$(if $(FC),$(comma)$${libdir}/libmpifort.so)
bindings_if_needed = -Wl,--push-state,--as-needed,$(bindings),--pop-state

install-exec-local: mpich/built.stamp
	@echo "Installing MPICH; the log is mpich/install.log"
	@$(MAKE) -C mpich/build install >mpich/install.log 2>&1 || { tail -n 30 mpich/install.log; exit 1; }
	$(MKDIR_P) '$(DESTDIR)$(docdir)/mpich'
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_DATA) $(srcdir)/src/man/mpiexec.1 '$(DESTDIR)$(mandir)/man1'
	rm -f '$(DESTDIR)$(mandir)'/man1/hydra_nameserver.1 '$(DESTDIR)$(mandir)'/man1/hydra_persist.1
	ln -sf mpiexec.1 '$(DESTDIR)$(mandir)/man1/mpirun.1'
	$(INSTALL_DATA) mpich/source/COPYRIGHT '$(DESTDIR)$(docdir)/mpich'
	$(call derive_pc,mpich-secure,$(bindings_if_needed))
	$(if $(FC),$(call derive_pc,mpich-secure-fort,-lmpifort,$(MPIF_FLAGS)))
	for pair in $(compatible_names); do \
	  ln -sf $${pair#*:} '$(DESTDIR)$(libdir)'/$${pair%:*} || exit; \
	done

# MPICH's own uninstall misses some of its files. A staged install names them all.
.PHONY: uninstall-mpich
uninstall-mpich:
	rm -rf mpich/staged
	$(MAKE) install-exec-local DESTDIR='$(abs_builddir)/mpich/staged' >/dev/null
	cd mpich/staged && find . ! -type d | while read -r file; do rm -f '$(DESTDIR)'"$${file#.}" || exit; done
	rm -rf mpich/staged

# So that the tarball builds with no network.
dist-hook: $(mpich_tarball) dist-libsodium
	$(srcdir)/maint/fetch-source mpich --verify $<
	cp $< $(distdir)/src/mpich/mpich-$(MPICH_VERSION).tarball

clean-local:
	rm -rf mpich/source mpich/build mpich/*.stamp mpich/*.flags mpich/*.log mpich/options libsodium

distclean-local:
	rm -rf mpich libsodium-*.tarball
