# .github/workflows/deploy.yml
on:
  push:
    branches: [main]

jobs:
  deploy:
    runs-on: ubuntu-latest
    env:
      DIBS_URL: ${{ vars.DIBS_URL }}
      DIBS_API_KEY: ${{ secrets.DIBS_API_KEY }} # dibs key create --scope build --app shop
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "git+${{ vars.DIBS_REPOSITORY }}"
      - run: dibs publish shop --revision "$GITHUB_SHA" --sequence "$GITHUB_RUN_NUMBER" -- ./deploy.sh
