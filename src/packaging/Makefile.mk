EXTRA_DIST += %D%/debian %D%/modulefile.in %D%/mpich-secure.spec.in %D%/spack/package.py

fill_in_paths = sed $(foreach name,VERSION prefix bindir libdir mandir pkglibexecdir, \
	-e 's|[@]$(name)@|$($(name))|')

CLEANFILES += %D%/modulefile
%D%/modulefile: %D%/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(fill_in_paths) $< >$@

installed_module = $(DESTDIR)$(datadir)/modulefiles/$(PACKAGE)/$(VERSION)
install-data-local: %D%/modulefile
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)' # for the policy file
	$(MKDIR_P) "$$(dirname '$(installed_module)')"
	$(INSTALL_DATA) $< '$(installed_module)'

uninstall-local: uninstall-mpich
	rm -f '$(installed_module)'
