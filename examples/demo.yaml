name: demo
labels: {env: dev}
aws:
  region: us-east-1
  tags: {team: platform}
network: {zones: 2}
nodeGroups:
  - {name: system, instanceTypes: [m6i.large], min: 2, max: 4}
nodePools:
  - {name: spot, capacityTypes: [spot], limits: {cpu: 200}}
