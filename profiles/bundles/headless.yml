- insert:
    - { id: headless-runner, name: headless }

# The run is over when its turn is.
- id: jobs
  config: { wake: false }
