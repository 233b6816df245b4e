apiVersion: v1
kind: Namespace
metadata:
  name: driftsafe-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
