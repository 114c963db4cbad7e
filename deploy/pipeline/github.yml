# A pipeline for a repository whose specs are in clusters/. Copy it to .github/workflows/.
# A pull request gets credentials that only read. Those that can change a cluster stay in the environment "production".
name: clusters
on:
  pull_request:
    paths: [clusters/**]
  push:
    branches: [main]
    paths: [clusters/**]
permissions: {}
concurrency: clusters-${{ github.ref }}
env:
  TEMPORAL_ADDRESS: ${{ vars.TEMPORAL_ADDRESS }}
  TEMPORAL_NAMESPACE: ${{ vars.TEMPORAL_NAMESPACE }}
  SLIPWAY_VERSION: ${{ vars.SLIPWAY_VERSION }}
jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: go install "github.com/slipway-eks/slipway@$SLIPWAY_VERSION"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          # This role has plan-policy.json, and nothing else.
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
          aws-region: us-east-1
      - name: Plan
        env:
          TEMPORAL_API_KEY: ${{ secrets.TEMPORAL_READ_KEY }}
        run: slipway plan -f clusters --local --out plan.json -o markdown > plan.md
      - name: Show the plan
        if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          if [ -n "$PULL_REQUEST" ] && [ -s plan.md ]; then
            gh pr comment "$PULL_REQUEST" --body-file plan.md --edit-last --create-if-none
          fi
      - uses: actions/upload-artifact@v4
        if: github.event_name == 'push'
        with:
          name: plan
          path: plan.json
          retention-days: 7
  apply:
    if: github.event_name == 'push'
    needs: plan
    runs-on: ubuntu-latest
    # Its reviewers approve the plan in the summary of the job before.
    environment: production
    steps:
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: go install "github.com/slipway-eks/slipway@$SLIPWAY_VERSION"
      - uses: actions/download-artifact@v5
        with:
          name: plan
      - name: Apply
        env:
          TEMPORAL_API_KEY: ${{ secrets.TEMPORAL_WRITE_KEY }}
          SLIPWAY_USER: ${{ github.actor }}
        run: slipway apply --plan plan.json --reason "commit $GITHUB_SHA"
