apiVersion: v2
name: rushes
description: The Rushes gateway and workers. Temporal, PostgreSQL and S3 are yours to provide.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
