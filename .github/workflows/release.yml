# A tag such as v0.1.0 makes a draft release, with an archive for each platform.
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
          # The oldest runners, so that the binaries need no newer a glibc than 2.35.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 build --profile dist --locked
        env:
          CARGO_PROFILE_DIST_STRIP: "false"
      - if: matrix.target == 'x86_64-unknown-linux-gnu'
        run: bench/hot-code-check target/dist/dsh
      - run: strip target/dist/dsh
      - name: See that the tag names this version
        run: test "v$(target/dist/dsh --version)" = "$GITHUB_REF_NAME"
      - run: .ci/pack target/dist/dsh "dsh-$GITHUB_REF_NAME-$TARGET"
        env:
          TARGET: ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dsh-*.tar.gz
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
      - run: sha256sum dsh-*.tar.gz >SHA256SUMS
      - name: Draft the release, with this version's part of the changelog
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## /{on = $2 == version; next} on' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md dsh-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
