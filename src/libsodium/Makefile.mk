# AEGIS from a private build of libsodium, where the system's is too old. Nothing else is taken from
# it, and what is taken gets new names, so it meets neither the system's nor a program's own.

if AEGIS_IS_PRIVATE
aegis_functions = sodium_init sodium_version_string \
	$(foreach variant,128l 256,$(foreach way,en de,crypto_aead_aegis$(variant)_$(way)crypt_detached))
libcore_a_LIBADD = libsodium/aegis.o

libsodium/aegis.o: $(SODIUM_TARBALL)
	$(AM_V_GEN)rm -rf libsodium && $(MKDIR_P) libsodium/source
	@tar --extract --no-same-owner --strip-components 1 --directory libsodium/source --file $(SODIUM_TARBALL)
	@(cd libsodium/source && ./configure --enable-minimal --disable-shared --with-pic --disable-pie \
	  --disable-maintainer-mode --disable-dependency-tracking CC='$(CC)' CFLAGS='-O3 -g' CPPFLAGS= LDFLAGS= && \
	  $(MAKE) -C src) >libsodium/make.log 2>&1 || { tail -n 30 libsodium/make.log; exit 1; }
	@$(CC) -r -nostdlib -o $@.whole $(aegis_functions:%=-u %) libsodium/source/src/libsodium/.libs/libsodium.a
	@$(OBJCOPY) $(foreach name,$(aegis_functions),--redefine-sym $(name)=private_$(name) \
	  --keep-global-symbol private_$(name)) $@.whole $@

install-data-hook:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/libsodium'
	$(INSTALL_DATA) libsodium/source/LICENSE '$(DESTDIR)$(docdir)/libsodium'

uninstall-hook:
	rm -f '$(DESTDIR)$(docdir)/libsodium/LICENSE'
endif

# A release has it, whatever the machine that makes the release has.
sodium_at_hand = $(or $(SODIUM_TARBALL),$(wildcard $(srcdir)/src/libsodium/libsodium-$(SODIUM_VERSION).tarball))
.PHONY: dist-libsodium
dist-libsodium:
	$(if $(sodium_at_hand),cp $(sodium_at_hand),$(srcdir)/maint/fetch-source libsodium) \
	  $(distdir)/src/libsodium/libsodium-$(SODIUM_VERSION).tarball
