apiVersion: 1
providers:
  - name: tollcall
    type: file
    options:
      path: /etc/grafana/dashboards
