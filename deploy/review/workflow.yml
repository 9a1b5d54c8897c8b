# Copy to .github/workflows/review.yml. Replace OWNER with the account that holds your copy of
# ganger, and pin it to a commit. Never use the action from the checkout under review.
name: Review
on:
  pull_request:
    # A new base branch is an edit. Without it, the verdict on the old diff would stand.
    types: [opened, synchronize, reopened, edited, ready_for_review]
  # A merge queue waits for every required check.
  merge_group:
permissions:
  contents: read
  pull-requests: write
concurrency:
  # Two runs at once would both post.
  group: review-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true
jobs:
  review:
    if: ${{ !github.event.pull_request.draft }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/ganger/deploy/review/action@main
        with:
          model: ${{ vars.GANGER_MODEL }}
          base-url: ${{ vars.GANGER_BASE_URL }}
          api-key: ${{ secrets.GANGER_API_KEY }}
