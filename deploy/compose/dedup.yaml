group: spam-filter
kafka:
  brokers: [kafka:19092]
topics:
  input: events
http: :9464
show_users: true # the port is published on loopback, and the users are made up
event:
  user: value.userId
stages:
  - name: retries
    dedup: {by: [value.id], window: 10m}
  - name: flood
    rate_limit: {max: 100, window: 1m}
  - name: stricter
    rate_limit: {max: 30, window: 1m}
    shadow: true
  - name: active
    count_unique: {window: 5m}
