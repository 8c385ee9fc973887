# A tag such as v0.1.0 makes a draft release, with what .ci/pack makes for each platform.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: .ci/pack
        env:
          RUSTUP_TOOLCHAIN: "1.95"
      - run: .ci/try-packages target/packages
      - if: matrix.target == 'x86_64-unknown-linux-gnu'
        run: bench/hot-code-check target/x86_64-unknown-linux-gnu/dist/dsh
      - name: See that the tag names this version
        run: ls "target/packages/dsh-$GITHUB_REF_NAME"-*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/packages/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum dsh[-_]* >SHA256SUMS
      - name: Draft the release, with this version's part of the changelog
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## /{on = $2 == version; next} on' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md dsh[-_]* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
