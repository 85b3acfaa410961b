# Builds census.ko with kbuild, and prepares it as prepared/census.ko.
#
#   make KERNEL=6.1.0-60-amd64 STRATEGY=relink

# An installed release, or the path of its image. Headers alone have no symbol map.
KERNEL ?= $(shell uname -r)
KDIR ?= /lib/modules/$(KERNEL)/build
STRATEGY ?= relink
TENON ?= tenon
# Such as --sign-key mok.key --sign-cert mok.der
PREPARE_FLAGS ?=

SYMBOLS := nr_processes max_threads process_counts

.PHONY: all clean
all:
	$(TENON) kmod symbols --kernel $(KERNEL) --strategy $(STRATEGY) --header $(SYMBOLS) >have.h
	$(MAKE) -C $(KDIR) M=$(CURDIR) KBUILD_MODPOST_WARN=1 modules
	mkdir -p prepared
	$(TENON) kmod prepare --kernel $(KERNEL) --strategy $(STRATEGY) $(PREPARE_FLAGS) -o prepared/census.ko census.ko

clean:
	rm -rf prepared have.h
	$(MAKE) -C $(KDIR) M=$(CURDIR) clean
