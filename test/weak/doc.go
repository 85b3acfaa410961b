// Package weak holds tests of weak updates that drive only the tenon command, on scratch
// systems with the real dpkg, DKMS and initramfs tools. They need root.
//
// The flags -seeds and -first-seed choose the random sequences, and -events their length.
// TENON_TEST_DKMS names a package file to use in place of Debian's dkms.
package weak
