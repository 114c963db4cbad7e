kind: Rollout
name: keda-logs
select: {team: platform}
change:
  patch:
    addons: [{name: keda, values: {logging: {operator: {format: json}}}}]
waves:
  - {select: {env: dev}, soak: 5s} # Give a real one half an hour.
  - {select: {env: prod}, parallel: 2, approve: true}
onFailure: undo
