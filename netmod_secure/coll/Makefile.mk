libcore_a_SOURCES += \
	%D%/choice.cpp \
	%D%/collective.cpp \
	%D%/comm_view.cpp \
	%D%/exchange.cpp \
	%D%/grouping.cpp \
	%D%/relay.cpp \
	%D%/size_check.cpp
