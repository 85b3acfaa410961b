#!/bin/sh
# Gives tenon its turn whenever kernels, headers or drivers come and go. Where it is linked,
# and under which name, says what is happening; 'tenon kmod enable' makes the links.
#
# It succeeds even if tenon fails: a kernel that lacks a driver is better than a failed upgrade.

tenon=tenon
root=${TENON_ROOT:-${DPKG_ROOT:-}}
command -v "$tenon" >/dev/null || exit 0

# In a subshell, so that a mistake in the settings does not end the hook.
with_settings() (
	[ ! -r "$root/etc/default/tenon" ] || . "$root/etc/default/tenon"
	# shellcheck disable=SC2086 # the options are words
	exec "$tenon" "$@" ${TENON_UPDATE_OPTIONS:-}
)

release=${1:-}
# A kernel's package passes on its own arguments, such as "upgrade 6.1.2-1", perhaps in quotes.
action=${DEB_MAINT_PARAMS:-remove}
action=${action#\'}
case $0:$release:$action in
*weak-modules:*)
	with_settings weak-modules "$@"
	exit
	;;
*/00-tenon.install:add:*) event=adding release=$2 ;;
*/00-tenon.install:remove:*) event=removing release=$2 ;;
*.install:add:*) event=added release=$2 ;;
*.install:remove:*) event=removed release=$2 ;;
*.install:*) exit 0 ;;
*header_postinst.d/*) event=headers ;;
*postinst.d/00-tenon:*) event=adding ;;
*postinst.d/*) event=added ;;
*preinst.d/*:upgrade* | *prerm.d/*) event=removing ;;
*postrm.d/*:remove*) event=removed ;;
*postrm.d/*:purge*)
	# Another package, such as the signed one, may have that kernel by now.
	[ ! -e "$root${2:-/boot/vmlinuz-$release}" ] || exit 0
	event=removed
	;;
*:changed:* | *:settled:*) event=$release release= ;;
*) exit 0 ;;
esac

# Standard output may belong to debconf.
with_settings kmod hook --root "${root:-/}" "$event" ${release:+"$release"} </dev/null >&2 ||
	echo "tenon: ${release:-a kernel} may lack some out-of-tree modules; see 'tenon kmod status'" >&2
exit 0
