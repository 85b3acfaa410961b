// Package weak carries out-of-tree kernel modules across kernel updates.
//
// Its sources are the modules in the extra and updates folders of every release under
// a root. Each installed kernel's weak-updates folder gets a link to a source that
// fits as it is, or a relinked copy of one that was prepared for that. Whether a
// module fits is always package kmod's verdict.
//
// [NewPlan] works out what should be, as data, and writes nothing under the root.
// [Update] makes a plan and applies it, and [Status] describes what is there now.
//
// Update changes only weak links, copies that it made itself, depmod's indexes and an
// initramfs. It may be killed at any point: every module then resolves to its old or
// its new file, and the next run finishes the job.
package weak
