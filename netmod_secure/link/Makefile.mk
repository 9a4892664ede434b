libcore_a_SOURCES += \
	%D%/rdma/connection_table.cpp \
	%D%/rdma/datagram/fabric_settings.cpp \
	%D%/rdma/datagram/packet.cpp \
	%D%/rdma/datagram/receive_window.cpp \
	%D%/rdma/datagram/send_window.cpp \
	%D%/rdma/link_watch.cpp \
	%D%/rdma/rdma_address.cpp \
	%D%/rdma/rdma_link.cpp \
	%D%/rdma/rdma_ports.cpp \
	%D%/rdma/rdma_transport.cpp \
	%D%/rdma/record_pool.cpp \
	%D%/rdma/ucx_settings.cpp \
	%D%/shm/pool.cpp \
	%D%/shm/segment.cpp \
	%D%/shm/segment_socket.cpp \
	%D%/shm/shm_address.cpp \
	%D%/shm/shm_link.cpp \
	%D%/shm/shm_transport.cpp \
	%D%/steering.cpp \
	%D%/tcp/connections.cpp \
	%D%/tcp/link_table.cpp \
	%D%/tcp/probe_port.cpp \
	%D%/tcp/record_reader.cpp \
	%D%/tcp/send_queue.cpp \
	%D%/tcp/tcp_link.cpp \
	%D%/tcp/tcp_transport.cpp

libtransports_a_SOURCES = \
	%D%/rdma/adapters.cpp \
	%D%/rdma/connected/uct_domain.cpp \
	%D%/rdma/connected/uct_endpoint.cpp \
	%D%/rdma/connected/uct_interface.cpp \
	%D%/rdma/connected/uct_library.cpp \
	%D%/rdma/connected/uct_port.cpp \
	%D%/rdma/rails.cpp \
	%D%/transport_set.cpp
if HAVE_IBVERBS
libtransports_a_SOURCES += \
	%D%/rdma/connected/access_filter.cpp \
	%D%/rdma/connected/import_table.cpp \
	%D%/rdma/datagram/verbs_device.cpp \
	%D%/rdma/datagram/verbs_port.cpp
endif
