# For a Prometheus that runs in the cluster and may list and watch pods. Name this file in `scrape_config_files`.
scrape_configs:
  # The rules and the dashboards rely on this name, and on the `node` label.
  - job_name: plegwatch
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=plegwatch
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: node
