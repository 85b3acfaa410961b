# build.sh runs nfpm in a staged tree, once for each format and architecture.
name: tenon
arch: ${GOARCH}
version: ${VERSION}
section: devel
maintainer: The tenon authors
license: MIT
description: |-
  fits compiled modules to their hosts without recompiling
  Tenon runs objects and archives without a link step, says whether a Linux
  kernel module will load and carries it across kernel updates, and builds
  flat plugin images and lazy import stubs.
contents:
  - {src: bin/tenon, dst: /usr/bin/tenon}
  - {src: share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: share/doc/tenon, dst: /usr/share/doc/tenon, type: tree}
  - {src: share/tenon, dst: /usr/share/tenon, type: tree}
  - {src: share/bash-completion/completions/tenon, dst: /usr/share/bash-completion/completions/tenon}
  - {src: share/fish/vendor_completions.d/tenon.fish, dst: /usr/share/fish/vendor_completions.d/tenon.fish}
  - {src: share/zsh/site-functions/_tenon, dst: /usr/share/zsh/vendor-completions/_tenon, packager: deb}
  - {src: share/zsh/site-functions/_tenon, dst: /usr/share/zsh/site-functions/_tenon, packager: rpm}
overrides:
  deb:
    depends: [libc6]
    recommends: [kmod]
  rpm:
    depends: [glibc]
    recommends: [kmod]
