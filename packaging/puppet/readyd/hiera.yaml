---
version: 5
hierarchy:
  - name: Module defaults
    path: common.yaml
