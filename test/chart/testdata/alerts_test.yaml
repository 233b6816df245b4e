# Run by `make test-alerts`.
rule_files: [../../../charts/driftsafe/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a paused workspace alerts once across replicas, and not also as not ready
    interval: 1m
    input_series:
      - {series: 'driftsafe_workspace_stalled{namespace="a",workspace="db",pod="1"}', values: 1x180 0x10}
      - {series: 'driftsafe_workspace_stalled{namespace="a",workspace="db",pod="2"}', values: 1x180 0x10}
      - {series: 'driftsafe_workspace_ready{namespace="a",workspace="db",pod="1"}', values: 0x180 1x10}
    alert_rule_test:
      - {alertname: DriftsafeWorkspaceStalled, eval_time: 4m}
      - alertname: DriftsafeWorkspaceStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, workspace: db}
            exp_annotations:
              summary: a/db is paused and needs a person.
              description: "Run: kubectl driftsafe status -n a db"
      - {alertname: DriftsafeWorkspaceNotReady, eval_time: 170m}
      - {alertname: DriftsafeWorkspaceStalled, eval_time: 182m}

  - name: only the state classes are critical, and at once
    interval: 1m
    input_series:
      - {series: 'driftsafe_workspace_findings{namespace="a",workspace="db",class="StateNotSaved"}', values: 1x5}
      - {series: 'driftsafe_workspace_findings{namespace="a",workspace="web",class="PlanChanged"}', values: 1x5}
    alert_rule_test:
      - alertname: DriftsafeStateAtRisk
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, workspace: db, class: StateNotSaved}
            exp_annotations:
              summary: a/db reports StateNotSaved. Do not delete its runner.
              description: "Run: kubectl driftsafe status -n a db"

  - name: a waiting plan, a missing input and drift are told apart
    interval: 1m
    input_series:
      - {series: 'driftsafe_workspace_ready{namespace="a",workspace="db"}', values: 0x300}
      - {series: 'driftsafe_workspace_awaiting_approval{namespace="a",workspace="db"}', values: 1x300}
      - {series: 'driftsafe_workspace_ready{namespace="a",workspace="web"}', values: 0x300}
      - {series: 'driftsafe_workspace_awaiting_approval{namespace="a",workspace="web"}', values: 0x300}
      - {series: 'driftsafe_workspace_ready{namespace="a",workspace="dns"}', values: 1x300}
      - {series: 'driftsafe_workspace_drifted{namespace="a",workspace="dns"}', values: 1x300}
    alert_rule_test:
      - {alertname: DriftsafeApprovalWaiting, eval_time: 239m}
      - alertname: DriftsafeApprovalWaiting
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: info, namespace: a, workspace: db}
            exp_annotations:
              summary: A plan of a/db has waited for four hours.
              description: "Run: kubectl driftsafe approve -n a db"
      - alertname: DriftsafeWorkspaceNotReady
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, workspace: web}
            exp_annotations:
              summary: a/web has been working or waiting for two hours.
              description: "Run: kubectl driftsafe status -n a web"
      - alertname: DriftsafeWorkspaceDrifted
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, namespace: a, workspace: dns}
            exp_annotations:
              summary: a/dns differs from its code.
              description: "Run: kubectl driftsafe plan -n a dns"

  - name: a check is overdue after 26 hours, but not before the first one
    interval: 1m
    input_series:
      - {series: 'driftsafe_workspace_last_good_check_timestamp_seconds{namespace="a",workspace="old"}', values: 1x1620}
      - {series: 'driftsafe_workspace_last_good_check_timestamp_seconds{namespace="a",workspace="fine"}', values: 1+60x1620}
      - {series: 'driftsafe_workspace_last_good_check_timestamp_seconds{namespace="a",workspace="new"}', values: 0x1620}
    alert_rule_test:
      - {alertname: DriftsafeCheckOverdue, eval_time: 26h}
      - alertname: DriftsafeCheckOverdue
        eval_time: 27h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: a, workspace: old}
            exp_annotations:
              summary: a/old has had no good drift check for over a day.
              description: "Run: kubectl driftsafe status -n a old"

  - name: a queue that never empties, and then no manager
    interval: 1m
    input_series:
      - {series: driftsafe_runs_queued, values: 9x20 0 9x40}
      - {series: driftsafe_runs_active, values: 50x60 stale}
    alert_rule_test:
      - {alertname: DriftsafeQueueBacklog, eval_time: 45m}
      - alertname: DriftsafeQueueBacklog
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Runs have been queueing for half an hour.
              description: Raise runs.max or runs.maxPerNamespace in the chart, or lengthen drift intervals.
      - {alertname: DriftsafeManagerAbsent, eval_time: 65m}
      - alertname: DriftsafeManagerAbsent
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No driftsafe manager is reporting metrics.
              description: "Run: kubectl driftsafe doctor"
