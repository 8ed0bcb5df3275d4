# The deb and the rpm. ./build sets the variables and fills dist/.stage.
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

  - {src: dist/.stage/share, dst: /usr/share/retaind, type: tree}
  - {src: dist/.stage/doc, dst: /usr/share/doc/retaind, type: tree}
  - {src: dist/.stage/man/*.1.gz, dst: /usr/share/man/man1/}
  - {src: dist/.stage/completion.bash, dst: /usr/share/bash-completion/completions/retaind}
  - {src: dist/.stage/completion.fish, dst: /usr/share/fish/vendor_completions.d/retaind.fish}
  - {src: dist/.stage/completion.zsh, dst: /usr/share/zsh/vendor-completions/_retaind, packager: deb}
  - {src: dist/.stage/completion.zsh, dst: /usr/share/zsh/site-functions/_retaind, packager: rpm}
