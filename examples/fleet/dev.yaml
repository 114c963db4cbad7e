extends: base.yaml
name: dev
labels: {env: dev}
sleep: {timeZone: Europe/Berlin, at: "0 20 * * MON-FRI", wakeAt: "0 7 * * MON-FRI"}
