#!/bin/sh
# Changes the module's path everywhere. Run it with make rename MODULE=PATH.
set -eu
cd "$(dirname "$0")/.."
new=${1:-}
case $new in
'' | [!a-z0-9]* | */ | *//* | *[!A-Za-z0-9._~/-]*)
	echo "usage: make rename MODULE=PATH, with a path such as example.com/you/tenon" >&2
	exit 2
	;;
esac
OLD=$(go list -m)
go mod edit -module "$new"
# The examples and benchmarks that are modules of their own require this one.
OLD=$OLD NEW=$new find . -mindepth 2 -name go.mod -not -path './.*' -exec perl -pi -e '
	s{(^|\s)\Q$ENV{OLD}\E(?= v0| =>)}{$1$ENV{NEW}};
' {} +

# A path can be the command's name too, or its cache folder's. So it is changed only in
# imports, linknames and go mod edit, and where one of the module's own packages follows it.
PACKAGES=$(for folder in */; do find "$folder" -name '*.go' | sed 's,/.*,,;q'; done | paste -sd '|')
# In a symbol, the dots of a path's last element are escaped.
symbol() { echo "$1" | perl -pe 's{\.(?=[^/]*$)}{%2e}g'; }
OLD_SYMBOL=$(symbol "$OLD") NEW_SYMBOL=$(symbol "$new")
export OLD NEW="$new" OLD_SYMBOL NEW_SYMBOL PACKAGES
find . -name '.?*' -prune -o -type f \( -name '*.go' -o -name '*.md' -o -name '*.txtar' \) -exec perl -pi -e '
	s{"\Q$ENV{OLD}\E(?=["/])}{"$ENV{NEW}} if /^import \($/ .. /^\)/ or /^import /;
	s{^(//go:linkname \S+ )\Q$ENV{OLD_SYMBOL}\E\.}{$1$ENV{NEW_SYMBOL}.};
	s{(-require |-replace )\Q$ENV{OLD}\E(?=[\@=])}{$1$ENV{NEW}}g;
	s{(^|[ `\[])\Q$ENV{OLD}\E(?=/($ENV{PACKAGES})\b)}{$1$ENV{NEW}}g;
' {} +
gofmt -w . # sorts the imports again
