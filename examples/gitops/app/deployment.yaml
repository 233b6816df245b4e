# Its pods start once the database workspace has written its outputs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: shop
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: registry.k8s.io/pause:3.10
          envFrom:
            - {prefix: DATABASE_, secretRef: {name: database-outputs}}
