# Lay this over the compose file of an Overleaf that has the ResearchKit module:
#   RHEA_SOURCE=/path/to/rhea docker compose -f docker-compose.yml -f /path/to/rhea/deploy/paper.compose.yaml up
# No port is published. Only Overleaf and the database can reach the service, and only the service its runner.

x-rhea: &rhea
  image: rhea-paper
  build:
    context: ${RHEA_SOURCE:?the folder that has Rhea's Dockerfile}
    args:
      PACKAGES: texlive-latex-extra texlive-pictures texlive-publishers texlive-science texlive-fonts-recommended
  command: []
  healthcheck:
    disable: true
  restart: unless-stopped

services:
  sharelatex:
    environment:
      RESEARCHKIT_URL: http://researchkit:3020
    networks: [default, paper]

  mongo:
    networks: [default, paper]

  researchkit:
    <<: *rhea
    entrypoint: [rhea, paper, serve, --host, 0.0.0.0, --no-auth]
    environment:
      MONGODB_URL: mongodb://mongo/sharelatex
      RESEARCHKIT_CONFIG_ENCRYPTION_KEY: ${RESEARCHKIT_CONFIG_ENCRYPTION_KEY:?openssl rand -hex 32}
      RESEARCHKIT_RUNNER_URL: http://researchkit-runner:3030
      RESEARCHKIT_RUNNER_TOKEN: ${RESEARCHKIT_RUNNER_TOKEN:?openssl rand -hex 32}
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
    networks: [paper, runner]

  researchkit-runner:
    <<: *rhea
    entrypoint: [rhea, paper, runner, --host, 0.0.0.0]
    environment:
      RESEARCHKIT_RUNNER_TOKEN: ${RESEARCHKIT_RUNNER_TOKEN}
    networks: [runner]

networks:
  paper:
  runner:
    internal: true
