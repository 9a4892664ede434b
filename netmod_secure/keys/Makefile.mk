libcore_a_SOURCES += \
	%D%/card.cpp \
	%D%/card_cache.cpp \
	%D%/card_store.cpp \
	%D%/cipher_vote.cpp \
	%D%/job_secret.cpp \
	%D%/key_file.cpp \
	%D%/key_schedule.cpp \
	%D%/scheduler.cpp
