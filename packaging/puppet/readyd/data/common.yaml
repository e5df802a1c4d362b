---
# Each level of a site's hierarchy may add roles, probes and reports, or override one key.
lookup_options:
  readyd::agent: { merge: deep }
  readyd::roles: { merge: deep }
  readyd::reports: { merge: deep }
