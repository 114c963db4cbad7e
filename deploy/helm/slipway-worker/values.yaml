# The image that you have built from the Dockerfile, with its tag. Required.
image: ""
imagePullSecrets: []
replicas: 2

temporal:
  # host:port. Required.
  address: ""
  namespace: default
  # A Secret with the key apiKey.
  apiKeySecret: ""
  # A Secret with tls.crt and tls.key, for mutual TLS.
  clientCertificateSecret: ""
  # A Secret with ca.crt, for a server that no public authority has signed.
  caSecret: ""

# The worker's configuration file, less `listen`.
config: {}
# The provider's settings. For `credentials.secret`, the chart lets the worker read that one Secret.
cloudConfig: {}
# A Secret with the key kubeconfig, for clusters that are not EKS.
kubeconfigSecret: ""

serviceAccount:
  # For IRSA: eks.amazonaws.com/role-arn. Pod Identity needs none.
  annotations: {}

env: []
# For the files that `config` names, such as a registry's caFile or passwordFile.
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
resources:
  requests: {cpu: 250m, memory: 512Mi}
nodeSelector: {}
tolerations: []
