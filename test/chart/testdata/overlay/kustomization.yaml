resources: [../../../../config/default]
images:
  - {name: localhost/driftsafe/manager, newName: registry.example.com/manager, newTag: "1"}
  - {name: localhost/driftsafe/runner, newName: registry.example.com/runner, newTag: "2"}
