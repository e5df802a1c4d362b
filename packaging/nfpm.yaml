# Read through build.sh, which first lays the files out in a staging folder.
name: readyd
arch: ${ARCH}
platform: linux
version: ${VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
maintainer: ${PACKAGER}
license: Apache-2.0
changelog: ${STAGE}/changelog.yaml
description: |
  Signed readiness verdicts for deployments
  After a deploy, readyd probes services, ports, scripts and clusters, and
  publishes one signed verdict for each role on the node: ready, pending or
  failed. Deployment tools and load balancers wait for that verdict.

overrides:
  deb:
    depends: [passwd, init-system-helpers (>= 1.54)]
    scripts:
      preinstall: ${STAGE}/preinst
      postinstall: packaging/deb/postinst
      preremove: packaging/deb/prerm
      postremove: packaging/deb/postrm
  rpm:
    depends: [coreutils, gzip, sed]
    scripts:
      preinstall: ${STAGE}/pre
      postinstall: packaging/rpm/post
      preremove: packaging/rpm/preun
      postremove: packaging/rpm/postun

rpm:
  buildhost: localhost
  group: System/Monitoring
  packager: ${PACKAGER}
  requires:
    post: [/usr/sbin/groupadd]
  scripts:
    posttrans: packaging/rpm/posttrans

# This comes last, because build.sh adds the RPM's documentation to it.
contents:
  - { src: "${STAGE}/usr/bin/readyd", dst: /usr/bin/readyd }
  - { src: "${STAGE}/usr/lib/systemd/system/*", dst: /usr/lib/systemd/system/ }
  - { src: "${STAGE}/usr/libexec/readyd", dst: /usr/libexec/readyd, type: tree }
  - { src: "${STAGE}/usr/libexec/heat-config", dst: /usr/libexec/heat-config, type: tree }
  - { src: "${STAGE}/usr/share/bash-completion/completions/readyd", dst: /usr/share/bash-completion/completions/readyd }
  - { src: "${STAGE}/usr/share/fish/vendor_completions.d/readyd.fish", dst: /usr/share/fish/vendor_completions.d/readyd.fish }

  - { src: "${STAGE}/etc/readyd/readyd.toml", dst: /etc/readyd/readyd.toml, type: config|noreplace }
  - { dst: /etc/readyd, type: dir }
  - { dst: /etc/readyd/conf.d, type: dir }
  - { dst: /etc/facter, type: dir }
  - { dst: /etc/facter/facts.d, type: dir }

  - { packager: deb, src: "${STAGE}/usr/share/man/man1/*", dst: /usr/share/man/man1/ }
  - { packager: deb, src: "${STAGE}/usr/share/doc/readyd", dst: /usr/share/doc/readyd, type: tree }
  - { packager: deb, src: "${STAGE}/usr/share/zsh/site-functions/_readyd", dst: /usr/share/zsh/vendor-completions/_readyd }
  - { packager: deb, src: "${STAGE}/usr/share/readyd/readyd.init", dst: /etc/init.d/readyd, type: config }
  - { packager: deb, src: "${STAGE}/usr/share/readyd/prometheus-alerts.yml", dst: /usr/share/readyd/prometheus-alerts.yml }
  - { packager: deb, src: "${STAGE}/usr/share/readyd/examples", dst: /usr/share/readyd/examples, type: tree }
  - { packager: deb, src: packaging/readyd.logrotate, dst: /etc/logrotate.d/readyd, type: config, file_info: { mode: 0644 } }
  - { packager: deb, src: packaging/deb/copyright, dst: /usr/share/doc/readyd/copyright, file_info: { mode: 0644 } }
  - { packager: deb, src: packaging/deb/lintian-overrides, dst: /usr/share/lintian/overrides/readyd, file_info: { mode: 0644 } }

  - { packager: rpm, src: "${STAGE}/usr/share/zsh/site-functions/_readyd", dst: /usr/share/zsh/site-functions/_readyd }
  # With a script in /etc/init.d, systemctl enable needs chkconfig, which many systems lack.
  - { packager: rpm, src: "${STAGE}/usr/share/readyd", dst: /usr/share/readyd, type: tree }
  - { packager: rpm, dst: /usr/share/doc/readyd, type: dir }
  - { packager: rpm, dst: /usr/share/doc/readyd/reference, type: dir }
  - { packager: rpm, dst: /usr/share/licenses/readyd, type: dir }
  - { packager: rpm, src: LICENSE, dst: /usr/share/licenses/readyd/LICENSE, type: license, file_info: { mode: 0644 } }
