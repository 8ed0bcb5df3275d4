# The deb and the rpm. ./build sets the variables and fills PACKAGE_STAGE.
name: retaind
arch: ${PACKAGE_ARCH}
platform: linux
version: ${PACKAGE_VERSION}
version_schema: none
release: 1
section: admin
priority: optional
maintainer: ${PACKAGE_MAINTAINER}
description: |-
  Retention guard for Apache Kafka brokers
  retaind forecasts what retention will delete and who has not read it, and can
  raise a topic's retention until a lagging consumer group has caught up.
umask: 0o022

scripts:
  preinstall: deploy/packaging/scripts/preinstall
  postinstall: deploy/packaging/scripts/postinstall
  preremove: deploy/packaging/scripts/preremove
  postremove: deploy/packaging/scripts/postremove

deb:
  predepends: [passwd]
rpm:
  buildhost: localhost
overrides:
  rpm:
    depends: [shadow-utils, coreutils]

contents:
  - {src: "${PACKAGE_BINARY}", dst: /usr/bin/retaind, expand: true, file_info: {mode: 0755}}
  - {src: deploy/systemd/*.service, dst: /usr/lib/systemd/system/}

  # A webhook's address is a secret, so others may not read the configs.
  - {dst: /etc/retaind, type: dir, file_info: {mode: 0755}}
  - {src: deploy/packaging/retaind.yaml, dst: /etc/retaind/retaind.yaml, type: config|noreplace, file_info: {mode: 0640, group: retaind}}
  - {src: deploy/packaging/standalone.yaml, dst: /etc/retaind/standalone.yaml, type: config|noreplace, file_info: {mode: 0640, group: retaind}}

  - {src: "${PACKAGE_STAGE}/share", expand: true, dst: /usr/share/retaind, type: tree}
  - {src: "${PACKAGE_STAGE}/doc", expand: true, dst: /usr/share/doc/retaind, type: tree}
  - {src: "${PACKAGE_STAGE}/man/*.1.gz", expand: true, dst: /usr/share/man/man1/}
  - {src: "${PACKAGE_STAGE}/completion.bash", expand: true, dst: /usr/share/bash-completion/completions/retaind}
  - {src: "${PACKAGE_STAGE}/completion.fish", expand: true, dst: /usr/share/fish/vendor_completions.d/retaind.fish}
  - {src: "${PACKAGE_STAGE}/completion.zsh", expand: true, dst: /usr/share/zsh/vendor-completions/_retaind, packager: deb}
  - {src: "${PACKAGE_STAGE}/completion.zsh", expand: true, dst: /usr/share/zsh/site-functions/_retaind, packager: rpm}
