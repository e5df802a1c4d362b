{#- Makes the gate and the check of services run again at the very end, if anything changes after them. #}
readyd-recheck:
  readyd.recheck_noted:
    - order: 3.0e+11
