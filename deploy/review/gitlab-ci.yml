# Include this in .gitlab-ci.yml, and set these CI/CD variables:
#   GANGER_PACKAGE   what pip installs, such as git+https://HOST/GROUP/ganger.git@COMMIT
#   GANGER_MODEL, GANGER_BASE_URL and, masked, GANGER_API_KEY
#   GITLAB_TOKEN     masked, with the api scope, to post the review. Without it, nothing is posted.
ganger-review:
  image: python:3.12
  stage: test
  needs: []
  interruptible: true
  inherit:
    default: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # Two jobs at once would both post.
  resource_group: ganger-review-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"
  script:
    # -I and the change of folder keep the merge request's files out of the installation.
    - (cd /tmp && python -I -m venv ganger && ganger/bin/pip install --quiet "$GANGER_PACKAGE" openai anthropic)
    # The report is written anew, so one that the merge request committed cannot stand in for it.
    - rm -rf gl-code-quality-report.json
    - /tmp/ganger/bin/ganger review ${GITLAB_TOKEN:+--post} --max-time 30m --format gitlab --output gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json

# A merge request shows its findings only beside a report of the target branch. That one is empty.
ganger-review-baseline:
  image: python:3.12
  stage: test
  needs: []
  inherit:
    default: false
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_REF_PROTECTED == "true"
  variables:
    GIT_STRATEGY: none
  script:
    - echo "[]" > gl-code-quality-report.json
  artifacts:
    reports:
      codequality: gl-code-quality-report.json
