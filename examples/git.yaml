# A module from git. A commit that touches the module starts a run.
apiVersion: driftsafe.dev/v1alpha1
kind: TerraformWorkspace
metadata:
  name: greeting
spec:
  source:
    git:
      # `make demo` serves this folder here. Put your own https:// or ssh:// URL in its place.
      url: http://git.driftsafe-demo.svc/examples.git
      ref: main # a branch, tag or commit
      # For a private repository: username and password, or identity and known_hosts.
      # secretRef: {name: git-credentials}
    path: modules/greeting
  vars:
    salutation: Hello
