# promtool test rules grafana/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: a budget alerts once for two replicas, from 90%, and never with a limit of zero
    interval: 1m
    input_series:
      - { series: 'tollcall_budget_used{instance="a",tenant="acme",budget="refunds",unit="usd"}', values: 899 900 0 }
      - { series: 'tollcall_budget_used{instance="b",tenant="acme",budget="refunds",unit="usd"}', values: 899 900 0 }
      - { series: 'tollcall_budget_limit{instance="a",tenant="acme",budget="refunds",unit="usd"}', values: 1000x2 }
      - { series: 'tollcall_budget_limit{instance="b",tenant="acme",budget="refunds",unit="usd"}', values: 1000x2 }
      - { series: 'tollcall_budget_used{instance="a",tenant="closed",budget="refunds",unit="usd"}', values: 5x2 }
      - { series: 'tollcall_budget_limit{instance="a",tenant="closed",budget="refunds",unit="usd"}', values: 0x2 }
    alert_rule_test:
      - { eval_time: 0m, alertname: TollcallBudgetNearlySpent }
      - eval_time: 1m
        alertname: TollcallBudgetNearlySpent
        exp_alerts:
          - exp_labels: { severity: warning, tenant: acme, budget: refunds, unit: usd }
            exp_annotations:
              summary: Tenant acme has used 90% of the budget refunds.
              description: See what spent it with `tollcall log`, or raise it with `tollcall budget set`.
      - { eval_time: 2m, alertname: TollcallBudgetNearlySpent }

  - name: first refusals are a spike when summed over replicas; steady, few and allowed calls are not
    interval: 1m
    input_series:
      - { series: 'tollcall_process_start_time_seconds{instance="a"}', values: 0x90 }
      - { series: 'tollcall_process_start_time_seconds{instance="b"}', values: 0x90 }
      - { series: 'tollcall_tool_calls_total{instance="a",tenant="acme",verdict="deny"}', values: _x70 6x20 }
      - { series: 'tollcall_tool_calls_total{instance="b",tenant="acme",verdict="deny"}', values: _x70 6x20 }
      - { series: 'tollcall_tool_calls_total{instance="a",tenant="steady",verdict="deny"}', values: 0+10x90 }
      - { series: 'tollcall_tool_calls_total{instance="a",tenant="few",verdict="deny"}', values: _x70 9x20 }
      - { series: 'tollcall_tool_calls_total{instance="a",tenant="busy",verdict="allow"}', values: _x70 500x20 }
    alert_rule_test:
      - { eval_time: 69m, alertname: TollcallRefusalSpike }
      - eval_time: 72m
        alertname: TollcallRefusalSpike
        exp_alerts:
          - exp_labels: { severity: warning, tenant: acme }
            exp_annotations:
              summary: Tenant acme had 12 calls refused in five minutes.
              description: &spike That is over three times the rate of the hour before. `tollcall log` gives the reasons.
      - { eval_time: 77m, alertname: TollcallRefusalSpike }

  - name: a rise over a steady rate is a spike; old refusals seen after a gap in scraping are not
    interval: 1m
    input_series:
      - { series: 'tollcall_process_start_time_seconds{instance="a"}', values: 0x90 }
      - { series: 'tollcall_tool_calls_total{instance="a",tenant="acme",verdict="deny"}', values: 0+2x70 160+20x19 }
      - { series: 'tollcall_process_start_time_seconds{instance="b"}', values: _x75 0x15 }
      - { series: 'tollcall_tool_calls_total{instance="b",tenant="old",verdict="deny"}', values: _x75 500x15 }
    alert_rule_test:
      - eval_time: 77m
        alertname: TollcallRefusalSpike
        exp_alerts:
          - exp_labels: { severity: warning, tenant: acme }
            exp_annotations:
              summary: Tenant acme had 100 calls refused in five minutes.
              description: *spike

  - name: an approval alerts once, after a minute and until it is decided
    interval: 30s
    input_series:
      - { series: 'tollcall_approval_oldest_seconds{instance="a",tenant="acme"}', values: 0 30 60 90 stale }
      - { series: 'tollcall_approval_oldest_seconds{instance="b",tenant="acme"}', values: 0 30 60 90 stale }
    alert_rule_test:
      - { eval_time: 1m, alertname: TollcallApprovalWaiting }
      - eval_time: 90s
        alertname: TollcallApprovalWaiting
        exp_alerts:
          - exp_labels: { severity: warning, tenant: acme }
            exp_annotations:
              summary: A call of tenant acme has waited 1m 30s for approval.
              description: Approve or decline it in the console. Unanswered, it is not dispatched.
      - { eval_time: 2m, alertname: TollcallApprovalWaiting }

  - name: a lasting fault names its replica; one bad scrape is no alert
    interval: 30s
    input_series:
      - { series: 'tollcall_upstream_up{instance="a"}', values: &lasting 1 0 0 0 1 }
      - { series: 'tollcall_upstream_up{instance="b"}', values: &brief 1 1 1 0 1 }
      - { series: 'tollcall_store_up{instance="a"}', values: *lasting }
      - { series: 'tollcall_store_up{instance="b"}', values: *brief }
      - { series: 'tollcall_policy_ok{instance="a"}', values: *lasting }
      - { series: 'tollcall_policy_ok{instance="b"}', values: *brief }
      - { series: 'up{job="tollcall",instance="a"}', values: *lasting }
      - { series: 'up{job="tollcall",instance="b"}', values: *brief }
    alert_rule_test:
      - eval_time: 90s
        alertname: TollcallOllamaDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: Replica a cannot reach Ollama.
              description: Its requests fail with 502. `tollcall doctor` checks the upstream.
      - eval_time: 90s
        alertname: TollcallStoreDown
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: Replica a cannot reach the store.
              description: Nothing that needs the store is dispatched until it answers again.
      - eval_time: 90s
        alertname: TollcallPolicyReloadFailed
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Replica a could not load the changed policy.
              description: The last good policy is in force, and a restart would fail. `tollcall check` names the line.
      - eval_time: 90s
        alertname: TollcallDown
        exp_alerts:
          - exp_labels: { severity: critical, job: tollcall, instance: a }
            exp_annotations:
              summary: Prometheus cannot scrape a.
              description: &unscraped The other alerts cannot fire for a replica that is not scraped.
      - { eval_time: 2m, alertname: TollcallOllamaDown }
      - { eval_time: 2m, alertname: TollcallStoreDown }
      - { eval_time: 2m, alertname: TollcallPolicyReloadFailed }
      - { eval_time: 2m, alertname: TollcallDown }

  - name: having no replica to scrape is an alert
    interval: 1m
    alert_rule_test:
      - eval_time: 1m
        alertname: TollcallDown
        exp_alerts:
          - exp_labels: { severity: critical, job: tollcall }
            exp_annotations:
              summary: Prometheus cannot scrape any replica.
              description: *unscraped
