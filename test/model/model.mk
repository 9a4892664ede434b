# Builds the model test in the current folder, with the installation in SECURE_PREFIX.

here := $(dir $(lastword $(MAKEFILE_LIST)))
mpicxx := $(SECURE_PREFIX)/bin/mpicxx
flags := -std=c++20 -pthread -DMPICH_SKIP_MPICXX -isystem $(SECURE_PREFIX)/include -MMD -MP \
	-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wpedantic -Wold-style-cast $(WERROR)

# Only the files that touch every byte repay optimising. They are linked first, so that their
# copies of inline functions are the ones kept.
optimised := buffer.o datatype.o element.o operation.o
plain := $(filter-out $(optimised),$(patsubst $(here)%.cpp,%.o,$(wildcard $(here)*.cpp)))

model: $(optimised) $(plain)
	$(mpicxx) -pthread -o $@ $^

$(optimised): %.o: $(here)%.cpp
	$(mpicxx) $(flags) -O1 -c -o $@ $<

$(plain): %.o: $(here)%.cpp standard.h.gch
	$(mpicxx) $(flags) -include standard.h -c -o $@ $<

standard.h.gch:
	printf '#include <%s>\n' algorithm functional memory optional string vector >standard.h
	$(mpicxx) $(flags) -x c++-header -c -o $@ standard.h

-include $(wildcard *.d)
