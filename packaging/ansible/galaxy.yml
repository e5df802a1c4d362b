namespace: readyd
name: readyd
version: 0.3.0
readme: README.md
authors: [The readyd authors]
description: Installs and configures readyd, and gates a play on its verdict.
license: [Apache-2.0]
repository: https://github.com/readyd/readyd
tags: [monitoring, system]
# The links in these two folders serve the role where it is used without the collection.
build_ignore: [build.sh, copy-library.sh, roles/readyd/library, roles/readyd/module_utils]
