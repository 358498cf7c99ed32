apiVersion: v2
name: kubeferry
description: Keeps Kubernetes objects in sync across clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
annotations:
  artifacthub.io/license: Apache-2.0
