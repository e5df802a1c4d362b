base:
  "db_tier:*":
    - match: grain
    - db
