extends: base.yaml
name: prod
labels: {env: prod}
network: {natGateways: per-zone}
addons:
  - {name: keda, values: {operator: {replicaCount: 2}}}
