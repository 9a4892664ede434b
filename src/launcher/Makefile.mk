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

# How mpiexec reads its command line, and how it and its proxies run a job.
liblauncher_a_SOURCES += %D%/mpiexec.h %D%/proxy.h \
	%D%/addresses.cpp %D%/addresses.h \
	%D%/binding.cpp %D%/binding.h \
	%D%/children.cpp %D%/children.h \
	%D%/descriptor_limit.cpp %D%/descriptor_limit.h \
	%D%/event_loop.cpp %D%/event_loop.h \
	%D%/hosts.cpp %D%/hosts.h \
	%D%/input.cpp %D%/input.h \
	%D%/launchers.cpp %D%/launchers.h \
	%D%/messages.cpp %D%/messages.h \
	%D%/open_mpi.cpp %D%/open_mpi.h \
	%D%/option_table.cpp %D%/option_table.h \
	%D%/options.cpp %D%/options.h \
	%D%/outcome.cpp %D%/outcome.h \
	%D%/output.cpp %D%/output.h \
	%D%/placement.cpp %D%/placement.h \
	%D%/pmi_reader.cpp %D%/pmi_reader.h \
	%D%/rank_state.cpp %D%/rank_state.h \
	%D%/signals.cpp %D%/signals.h \
	%D%/singleton.cpp %D%/singleton.h \
	%D%/trace.cpp %D%/trace.h \
	%D%/words.cpp %D%/words.h

# These see Hydra's headers, and each goes into one of Hydra's programs.
hydra_archives = libmpiexec.a libproxy.a
noinst_LIBRARIES += $(hydra_archives)
libmpiexec_a_SOURCES = \
	%D%/hydra/command_line.cpp \
	%D%/hydra/first_group.cpp \
	%D%/hydra/group.cpp %D%/hydra/group.h \
	%D%/hydra/headers.h %D%/hydra/hooks.h \
	%D%/hydra/job.cpp %D%/hydra/job.h \
	%D%/hydra/job_start.cpp \
	%D%/hydra/plan.h
libproxy_a_SOURCES = %D%/hydra/proxy_loop.cpp
$(libmpiexec_a_OBJECTS) $(libproxy_a_OBJECTS): private AM_CPPFLAGS += @mpich/hydra-headers.flags
$(libmpiexec_a_OBJECTS) $(libproxy_a_OBJECTS): mpich/hydra-headers.flags
