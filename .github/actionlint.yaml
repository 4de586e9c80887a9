self-hosted-runner:
  labels: [level-zero]
