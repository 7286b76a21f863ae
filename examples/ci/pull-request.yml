# For .github/workflows/. See docs/reports.md.
name: maest
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  maest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # A pull request is checked out as a merge, whose first parent is its base.
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set the repository variable MAEST_SOURCE to a wheel or a git URL of maest.
      - run: pip install -e . pytest "$MAEST_SOURCE"
        env:
          MAEST_SOURCE: ${{ vars.MAEST_SOURCE }}
      - uses: actions/cache@v4
        with:
          path: .maest
          key: maest-${{ github.sha }}
          restore-keys: maest-
      - name: The tests that the change can affect
        run: maest run --changed --markdown "$GITHUB_STEP_SUMMARY" --html reports/run.html
      - name: Inputs on which it behaves differently
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        continue-on-error: true
        run: maest test --against HEAD^1 --markdown "$GITHUB_STEP_SUMMARY" --html reports/differences.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: maest-reports
          path: reports
