# The addresses are those of the Compose stacks. Elsewhere, change them and the token's path.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: minewater # the rules and dashboards rely on this name
    authorization: # leave it out for a daemon with no tokens
      credentials_file: /tmp/view-token
    static_configs:
      - targets: ["minewater:8750"]

  - job_name: alertmanager # so that rules can tell when alerts have no way out
    static_configs:
      - targets: ["alertmanager:9093"]
