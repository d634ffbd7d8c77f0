# Builds the files of a release as the artifact `release`. Publishing them is left to a person.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"
  # The repository variable IMAGE says where the image will be published.
  IMAGE: ${{ vars.IMAGE || 'chary' }}

jobs:
  platform:
    strategy:
      matrix:
        # An older Ubuntu, since a binary needs a glibc as new as the one that it was built with.
        runner: [ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask release --tag "$GITHUB_REF_NAME" --image "$IMAGE" --platform-only
      - uses: actions/upload-artifact@v4
        with:
          name: platform-${{ matrix.runner }}
          path: target/dist/chary-*

  # Linux on x86-64 comes last, and adds the files that cover all platforms.
  release:
    needs: platform
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v4
        with:
          pattern: platform-*
          path: target/dist
          merge-multiple: true
      - run: >-
          cargo xtask release --tag "$GITHUB_REF_NAME" --image "$IMAGE"
          --url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/dist
