- insert:
    - { id: headless-runner, name: headless }
    - { id: output-schema, name: output-schema }
    - { id: run-reminder, name: run-reminder }

# The run is over when its turn is.
- id: jobs
  config: { wake: false }
- { id: schedule, disabled: true }
