# .github/workflows/deploy.yml
on:
  push:
    branches: [main]

jobs:
  deploy:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write # With this and a trust rule in dibs.toml, the job needs no stored key.
    env:
      DIBS_URL: ${{ vars.DIBS_URL }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # All of the history, or the count below is always 1.
      # DIBS_COMMIT is the full commit id of the Dibs that your stack runs.
      - run: pipx install "git+${{ vars.DIBS_REPOSITORY }}@${{ vars.DIBS_COMMIT }}"
      # With exec, the signal of a cancelled job reaches dibs and not only the shell.
      - run: >-
          exec dibs publish shop --revision "$GITHUB_SHA" --sequence "$(git rev-list --count HEAD)"
          --requested-by "$GITHUB_ACTOR" --timeout 30m -- ./deploy.sh
