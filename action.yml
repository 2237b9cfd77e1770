# No script here holds an expression: values reach a script as variables, so they stay text. docs/guides/ci.md is the manual.
name: samewire
description: Replays recorded traffic to a pull request and to the commit that it builds on, and fails if they differ

inputs:
  working-directory:
    description: The folder that holds samewire.yaml
    default: .
  name:
    description: Names the comment, the artifact and the cache. Each use of the action in a workflow needs its own
    default: samewire

runs:
  using: composite
  steps:
    - name: Fetch the history
      id: history
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TARGET_BRANCH: ${{ github.base_ref || github.event.repository.default_branch }}
        BEFORE_PUSH: ${{ github.event.before }}
      run: |
        fail() { echo "::error::$1"; exit 2; }
        if [ "$GITHUB_EVENT_NAME" = pull_request_target ]; then
          fail "samewire runs a pull request's code, which pull_request_target would trust. Use pull_request."
        fi
        mend="Give actions/checkout 'fetch-depth: 0'."
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --unshallow origin '+refs/heads/*:refs/remotes/origin/*' || fail "Cannot fetch the history. $mend"
        fi
        base=$(git merge-base HEAD "refs/remotes/origin/$TARGET_BRANCH") || fail "The target branch is missing. $mend"
        if [ "$base" = "$(git rev-parse HEAD)" ]; then # on the default branch itself
          if [ -z "${BEFORE_PUSH//0/}" ]; then BEFORE_PUSH=HEAD~1; fi
          base=$(git merge-base HEAD "$BEFORE_PUSH") || fail "There is no earlier commit to compare with."
        fi
        echo "base=$base" >> "$GITHUB_OUTPUT"
        # samewire's old build is where HEAD left origin/HEAD, unless samewire.yaml names another.
        git update-ref refs/remotes/origin/samewire-base "$base"
        git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/samewire-base

    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false # the builds keep the job's own Python

    - name: Install samewire
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/samewire"
        "$RUNNER_TEMP/samewire/bin/pip" install --quiet --disable-pip-version-check "${GITHUB_ACTION_PATH}[postgres,aws]"

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/samewire-cache
        key: ${{ inputs.name }}-${{ steps.history.outputs.base }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-${{ steps.history.outputs.base }}-

    # This step fails with samewire's exit code. The later ones run all the same.
    - name: Compare the builds
      id: compare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        reports=samewire-reports # a relative name, so that the report's commands work in any clone
        mkdir -p "$reports"
        rm -f "$reports/report.md" "$reports/report.html"
        echo "*" > "$reports/.gitignore"
        echo "reports=$PWD/$reports" >> "$GITHUB_OUTPUT"
        exec "$RUNNER_TEMP/samewire/bin/samewire" compare --cache "$RUNNER_TEMP/samewire-cache" \
          --markdown "$reports/report.md" --html "$reports/report.html"

    - if: ${{ !cancelled() && steps.compare.outputs.reports }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.compare.outputs.reports }}

    # GitHub keeps the cache of a pull_request run for that pull request alone. Other events can write the default branch's.
    - if: ${{ !cancelled() && steps.compare.outputs.reports && github.event_name == 'pull_request' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/samewire-cache
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - name: Write the job summary
      if: ${{ !cancelled() && steps.compare.outputs.reports }}
      shell: bash
      env:
        REPORTS: ${{ steps.compare.outputs.reports }}
      run: |
        if [ -f "$REPORTS/report.md" ]; then cat "$REPORTS/report.md" >> "$GITHUB_STEP_SUMMARY"; fi

    # Only this script gets the token, and the builds have ended by now.
    - name: Comment on the pull request
      if: ${{ !cancelled() && github.event_name == 'pull_request' }}
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path || 'python3' }}
        REPORTS: ${{ steps.compare.outputs.reports }}
        COMMENT_TOKEN: ${{ github.token }}
        COMMENT_NAME: ${{ inputs.name }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        COMMIT: ${{ github.event.pull_request.head.sha }}
      run: |
        "$PYTHON" -I "$GITHUB_ACTION_PATH/action/comment.py" "${REPORTS:+$REPORTS/report.md}"
