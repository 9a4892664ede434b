EXTRA_DIST += %D%/debian %D%/modulefile.in %D%/spack/package.py

CLEANFILES += %D%/modulefile
%D%/modulefile: %D%/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e 's|[@]VERSION@|$(VERSION)|' -e 's|[@]prefix@|$(prefix)|' \
	  -e 's|[@]bindir@|$(bindir)|' -e 's|[@]libdir@|$(libdir)|' -e 's|[@]mandir@|$(mandir)|' $< >$@

installed_module = $(DESTDIR)$(datadir)/modulefiles/$(PACKAGE)/$(VERSION)
install-data-local: %D%/modulefile
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)' # for the policy file
	$(MKDIR_P) "$$(dirname '$(installed_module)')"
	$(INSTALL_DATA) $< '$(installed_module)'

uninstall-local: uninstall-mpich
	rm -f '$(installed_module)'
