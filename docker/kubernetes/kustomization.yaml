# Needs a Secret named callgrade with the settings: see docs/deploy.md.
resources: [api.yaml, retrain.yaml]
images:
  - { name: callgrade-serve, newTag: 0.1.0 }
  - { name: callgrade-train, newTag: 0.1.0 }
