#!/bin/sh
# Builds the release files in dist/, and tries them. Run it with make dist.
set -eu
cd "$(dirname "$0")/.."
top=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

VERSION=${VERSION:-$(git describe --tags --match 'v*' 2>/dev/null || git log -1 --format=0.0.0+%cd.%h --date=format:%Y%m%d)}
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export VERSION="${VERSION#v}" SOURCE_DATE_EPOCH CGO_ENABLED=0
build() { go build -trimpath -ldflags "-w -X main.version=$VERSION" "$@" ./cmd/tenon; }

tree=$work/tree share=$work/tree/share
mkdir -p "$tree/bin" "$share/man/man1" "$share/doc/tenon" "$share/tenon" \
	"$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
build -tags manual -o "$work/describe"
"$work/describe" manual "$share/man/man1"
gzip -9n "$share"/man/man1/*
"$work/describe" completion bash >"$share/bash-completion/completions/tenon"
"$work/describe" completion zsh >"$share/zsh/site-functions/_tenon"
"$work/describe" completion fish >"$share/fish/vendor_completions.d/tenon.fish"
cp -r README.md CHANGELOG.md LICENSE docs "$share/doc/tenon"
cp -rL packaging/hooks "$share/tenon"

rm -rf dist && mkdir dist
for arch in amd64 arm64; do
	GOOS=linux GOARCH=$arch build -o "$tree/bin/tenon"
	name=tenon-$VERSION-linux-$arch
	tar -C "$work" --transform "s/^tree/$name/" --sort=name --owner=0 --group=0 --mtime="@$SOURCE_DATE_EPOCH" \
		-czf "dist/$name.tar.gz" tree
	for format in deb rpm; do
		(cd "$tree" && GOARCH=$arch "$NFPM" package --config "$top/packaging/nfpm.yaml" --packager $format --target "$top/dist")
	done
done
(cd dist && sha256sum -- * >SHA256SUMS)

for system in darwin windows; do
	GOOS=$system build -o "$work/$system"
done
if command -v dpkg >/dev/null; then
	root=$work/root
	mkdir -p "$root/var/lib/dpkg"
	PATH=$PATH:/usr/sbin:/sbin dpkg --root="$root" --log="$work/dpkg.log" --force-depends --force-not-root \
		--install dist/tenon_*_"$(dpkg --print-architecture)".deb
	"$root/usr/bin/tenon" demo
fi
