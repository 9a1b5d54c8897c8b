name: ganger review
description: Review a pull request's diff with ganger, and fail on findings or on anything unread.
inputs:
  model:
    description: The model's name, embedded:SOURCE to run one on the runner, or none for code's findings alone.
    required: true
  base-url:
    description: The model server, such as https://api.openai.com/v1.
    default: ""
  api-key:
    description: The model server's key.
    default: ""
  github-token:
    description: Needs pull-requests write access to post. A read-only one gives annotations.
    default: ${{ github.token }}
  post:
    description: Whether to post the review on the pull request.
    default: "true"
  fail-on:
    description: low, medium, high, critical or never. Default is the base branch's config, else high.
    default: ""
  confirm:
    description: Whether a second reviewer tries to refute each finding.
    default: "false"
  max-time:
    description: The review's time budget.
    default: 30m
  max-tokens:
    description: The review's budget in tokens.
    default: ""
  max-cost:
    description: The review's budget in US dollars.
    default: ""
  max-steps:
    description: Each reviewer's step ceiling.
    default: ""
  context-window:
    description: The model's window in tokens, where its server does not tell.
    default: ""
  gate:
    description: all, or proven to block only on what code has shown. Default is the base branch's config, else all.
    default: ""
  prove:
    description: Whether to run the base and the change in the sandbox. This runs a fork's code too; read docs/ci.md first.
    default: "false"
  checks:
    description: With prove, the commands to run in place of the detected checks, one on each line.
    default: ""
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install ganger
      shell: bash
      # Outside the checkout, so that Python and pip cannot pick up the pull request's files.
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ startsWith(inputs.model, 'embedded') && '[embedded]' || '[openai,anthropic]' }}
      run: |
        # On a self-hosted runner, this Python does not find its own library.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        project=$(cd "$GITHUB_ACTION_PATH/../../.." && pwd)
        "$PYTHON" -m venv ganger
        ganger/bin/pip install --quiet --constraint "$project/deploy/constraints.txt" "$project$EXTRAS"
    - name: Install the sandbox
      if: inputs.prove == 'true' && runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        sudo apt-get update --quiet
        sudo apt-get install --quiet --yes bubblewrap
        # Ubuntu 24.04 denies it namespaces. This runner is thrown away after the job.
        sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - name: Review
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GANGER_MODEL: ${{ inputs.model }}
        GANGER_BASE_URL: ${{ inputs.base-url }}
        GANGER_API_KEY: ${{ inputs.api-key }}
        GANGER_MAX_TIME: ${{ inputs.max-time }}
        GANGER_MAX_TOKENS: ${{ inputs.max-tokens }}
        GANGER_MAX_COST: ${{ inputs.max-cost }}
        GANGER_MAX_STEPS: ${{ inputs.max-steps }}
        GANGER_CONTEXT_WINDOW: ${{ inputs.context-window }}
        GANGER_REVIEW__GATE: ${{ inputs.gate }}
        GANGER_REVIEW__FAIL_ON: ${{ inputs.fail-on }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        POST: ${{ inputs.post == 'true' && github.event.pull_request.number != null }}
        CONFIRM: ${{ inputs.confirm }}
        PROVE: ${{ inputs.prove }}
        CHECKS: ${{ inputs.checks }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        flags=(--format github)
        if [ "$POST" = true ]; then flags+=(--post); fi
        if [ "$CONFIRM" = true ]; then flags+=(--confirm); fi
        if [ "$PROVE" = true ]; then flags+=(--prove); fi
        if [ "$GANGER_MODEL" = none ]; then flags+=(--no-model); fi
        while IFS= read -r check; do
          if [ -n "$check" ]; then flags+=("--check=$check"); fi
        done <<< "$CHECKS"
        "$RUNNER_TEMP/ganger/bin/ganger" review "${flags[@]}"
