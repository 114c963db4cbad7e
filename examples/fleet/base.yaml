# What every cluster of the fleet has. It has no name, so it is no cluster itself.
aws: {region: us-east-1}
labels: {team: platform}
network: {zones: 2}
addons:
  - name: keda
