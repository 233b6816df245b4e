# Lets an overlay's `images` reach the runner's image, which the manager is given as a variable.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
