- insert:
    - { id: headless-runner, name: headless }

# The run is over when its turn is.
- id: jobs
  config: { wake: false }

# Enough to replay or rewind a run, and no step but the first waits for a snapshot.
- id: changes
  config: { every: turn }
