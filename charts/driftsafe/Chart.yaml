apiVersion: v2
name: driftsafe
description: Runs Terraform and OpenTofu in Jobs, re-plans a failed apply when that is safe, and pauses when it is not.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [terraform, opentofu, drift, gitops]
annotations:
  artifacthub.io/license: Apache-2.0
