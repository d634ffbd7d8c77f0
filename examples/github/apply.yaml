# Plans each pull request for main, and applies exactly that plan once it is merged. docs/guides/apply.md explains it.
name: apply
on:
  pull_request:
    branches: [main]
    types: [opened, synchronize, reopened, closed]
  workflow_dispatch:
    inputs:
      pull: {description: The number of an open pull request to plan again, required: true}
env:
  GH_TOKEN: ${{ github.token }}
  PULL: ${{ github.event.number || inputs.pull }}
jobs:
  plan:
    if: github.event.action != 'closed'
    runs-on: self-hosted
    environment: plan
    permissions: {contents: read, pull-requests: write}
    steps:
    - uses: actions/checkout@v4
      with: {ref: "refs/pull/${{ env.PULL }}/merge"}
    - uses: actions/checkout@v4
      with: {ref: deployed, path: base}
    - uses: actions/checkout@v4
      with: {ref: attempted, path: attempt}
    - run: chary plan -R -f deploy --base base/deploy --base attempt/deploy -o markdown --save plan.json > plan.md || [ $? = 1 ]
    - uses: actions/upload-artifact@v4
      with: {name: "plan-${{ env.PULL }}", path: plan.json}
    - if: ${{ !cancelled() }}
      run: gh pr comment "$PULL" --body-file plan.md --edit-last --create-if-none
  apply:
    if: github.event.pull_request.merged
    runs-on: self-hosted
    environment: production
    concurrency: deploy
    permissions: {actions: write, contents: write, pull-requests: read}
    steps:
    - uses: actions/checkout@v4
      with: {ref: "${{ github.event.pull_request.merge_commit_sha }}"}
    - uses: actions/checkout@v4
      with: {ref: deployed, path: base}
    - uses: actions/checkout@v4
      with: {ref: attempted, path: attempt}
    - name: Fetch the newest plan of this pull request
      run: |
        run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=plan-$PULL" --jq '.artifacts | max_by(.created_at).workflow_run.id')
        gh run download "$run" --name "plan-$PULL"
    - name: Apply it. Exit code 3 means that nothing was written
      run: |
        code=0
        chary apply -R -f deploy --base base/deploy --base attempt/deploy --plan plan.json --wait || code=$?
        [ "$code" = 3 ] || git push --force origin HEAD:refs/tags/attempted
        [ "$code" != 0 ] || git push --force origin HEAD:refs/tags/deployed
        exit "$code"
    - name: Plan the other open pull requests again
      if: ${{ !cancelled() }}
      run: gh pr list --base main --json number --jq '.[].number' | xargs -r -I{} gh workflow run apply -f pull={}
