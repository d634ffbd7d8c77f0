apiVersion: v2
name: chary
description: A Kubernetes operator that looks before it writes
type: application
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy is v1 from 1.30.
kubeVersion: ">=1.30.0-0"
