noinst_LIBRARIES += liblauncher.a
liblauncher_a_SOURCES = \
	%D%/connections.cpp %D%/connections.h \
	%D%/control_stream.cpp %D%/control_stream.h \
	%D%/dial.cpp %D%/dial.h \
	%D%/environment.cpp %D%/environment.h \
	%D%/handshake.cpp %D%/handshake.h \
	%D%/library_guard.cpp %D%/library_guard.h \
	%D%/key_store.cpp %D%/key_store.h %D%/key_store_hooks.h \
	%D%/link_watch.cpp %D%/link_watch.h \
	%D%/node_list.cpp %D%/node_list.h \
	%D%/proxy_listener.cpp %D%/proxy_listener.h \
	%D%/secret_route.cpp %D%/secret_route.h \
	%D%/launcher.h %D%/mpiexec.cpp %D%/proxy.cpp
%D%/library_guard.$(OBJEXT): AM_CPPFLAGS += -DMPISECURE_LIBDIR='"$(libdir)"'
%D%/library_guard.$(OBJEXT): mpich/options
