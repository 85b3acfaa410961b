#!/bin/sh -e
# Makes ./root, with the made-up kernels 6.1, 6.2 and 6.3, and a.ko, b.ko and old.ko,
# which are built for 6.1. b needs a, and old does not fit 6.3.
module() {
	echo "MODULE(\"$1\", \"$2 SMP modversions \", \"GPL\"); VERSION(module_layout, 7); $3" |
		gcc -fno-pic -include "$REPO/cmd/tenon/demo/kmod/module.h" -xc -c -o "$4" -
}
mkdir -p root/boot root/etc/depmod.d root/lib/modules/6.1/extra
echo "search updates extra built-in weak-updates" >root/etc/depmod.d/dist.conf
for n in 1 2 3; do
	mkdir -p root/lib/modules/6.$n/kernel
	module own 6.$n 'INFO("intree=Y");' root/lib/modules/6.$n/kernel/own.ko
	printf '0x%08x\t%s\tvmlinux\tEXPORT_SYMBOL\t\n' 7 module_layout $((1 + n / 3)) moving >root/boot/symvers-6.$n
done
module a 6.1 'EXPORT(api, 3, "", "");' a.ko
module b 6.1 'IMPORT(api, 3);' b.ko
module old 6.1 'IMPORT(moving, 1);' old.ko
