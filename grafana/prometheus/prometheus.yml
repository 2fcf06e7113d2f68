global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tollcall
    static_configs:
      - targets: ["tollcall:11436"] # the admin port of each replica, never a load balancer
