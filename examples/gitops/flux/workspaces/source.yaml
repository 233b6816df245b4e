# A workspace reads sources in its own namespace only.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: infra
  namespace: shop
spec:
  url: https://git.example.com/infra.git
  ref: {branch: main}
  interval: 1m
