# Publishes each commit of main for every environment. docs/guides/sources.md explains it.
name: publish
on:
  push:
    branches: [main]
concurrency: publish
jobs:
  publish:
    runs-on: self-hosted
    permissions: {contents: read}
    steps:
    - uses: actions/checkout@v4
    - env: {PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      run: docker login registry.example.com --username ci --password-stdin <<< "$PASSWORD"
    - run: |
        digest=$(chary bundle publish oci://registry.example.com/shop:main --chart ./chart -n shop)
        echo "To promote this commit, set the digest $digest" >> "$GITHUB_STEP_SUMMARY"
