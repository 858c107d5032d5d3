CFLAGS = -O2 -g -Wall -Wextra
OBJECTS = main.o wave.o record.o

spectrum: $(OBJECTS)
	$(CC) $(LDFLAGS) -o $@ $(OBJECTS) $(LDLIBS) -lm

$(OBJECTS): wave.h

check: spectrum
	./spectrum | grep 'strongest frequency: 5$$'

clean:
	rm -f spectrum $(OBJECTS)

.PHONY: check clean
