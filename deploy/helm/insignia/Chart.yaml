apiVersion: v2
name: insignia
description: Self-hosted visual recognition, on your PostgreSQL, S3 and Redis.
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
