# Written by `cargo xtask generate`.
apiVersion: v2
name: plegwatch
description: Finds the containers that Kubernetes is wrong about
version: 0.2.0
appVersion: "0.2.0"
